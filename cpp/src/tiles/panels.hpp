// Dense rows in scratch space, laid out for the multiply-add loop.
#pragma once

#include "tiles/source.hpp"

namespace meanmap {

/// Row-major values, with rows of whole vectors that end in zeros.
template <class T> class RowPanel {
public:
  /// Reads `rows` as the geometry sees them, repeating the last up to a multiple of `step`.
  void read(const Geometry& geometry, Rows rows, Index step);

  /// Takes the shape of another panel, with all values zero.
  void zero_like(const RowPanel& other);

  /// Each row becomes (row - centre) * weights, and its squared norm is written.
  void centre(const T* centre, const T* weights, T* norms);

  void write_mean(T* out) const;

  [[nodiscard]] Index count() const { return count_; }
  [[nodiscard]] Index depth() const { return depth_; }
  [[nodiscard]] Index stride() const { return stride_; }
  [[nodiscard]] const T* row(Index i) const { return values_.data() + i * stride_; }
  T* row(Index i) { return values_.data() + i * stride_; }

private:
  Buffer<T> values_;
  Index count_ = 0;
  Index depth_ = 0;
  Index stride_ = 0;
};

/// Groups of kMicroCols rows, each transposed so that one load takes a coordinate of many rows.
template <class T> class ColumnPanel {
public:
  void resize(Index count, Index depth);

  /// Sets the groups from row `first` on to `rows` times `factor`.
  void transpose(const RowPanel<T>& rows, T factor, Index first = 0);

  [[nodiscard]] const T* group(Index first) const { return values_.data() + first * depth_; }

private:
  Buffer<T> values_;
  Index depth_ = 0;
};

} // namespace meanmap
