// The one tile loop: it cuts a block of pairs into tiles and hands each to a consumer.
#pragma once

#include "runtime/job.hpp"
#include "tiles/blocks.hpp"
#include "tiles/plan.hpp"

#include <optional>

namespace meanmap {

/// Kernel values in cache. Each row is `stride` long, a whole number of vectors. Whatever lies
/// past `cols`, or outside the block's triangle, is zero.
template <class T> struct Tile {
  Index row; ///< the position of the first pair, as `Rows::first` counts
  Index col;
  Index rows;
  Index cols;
  Index stride;
  const T* values;

  const T* operator[](Index i) const { return values + i * stride; }
};

/// The tiles that a consumer likes: rows in multiples of 6 and columns in multiples of 64.
/// Zeros leave the choice to the loop.
struct Shape {
  Index rows = 0;
  Index cols = 0;
  Index strip = 8; ///< tiles start at multiples of so many columns, a power of two up to 64
};

/// One worker's scratch space.
template <class T> class Tiler {
public:
  Tiler(const Plan<T>& plan, Job& job);

  /// Calls `consume` at each tile of the block, from where it may call `evaluate`.
  void sweep(const Block& block, Shape shape, const std::function<void()>& consume);

  /// The same for the pairs (a[i], b[i]) alone. They come as tiles of one row.
  void sweep_paired(Rows a, Rows b, const std::function<void()>& consume);

  /// The current tile of one geometry, with anything in its padding. `evaluate` may overwrite it.
  [[nodiscard]] Tile<T> metric(Index geometry) const {
    return {tile_.row, tile_.col, tile_.rows, tile_.cols, tile_.stride, metrics_[geometry].data()};
  }

  /// The current tile of one kernel. It lasts until the same slot is evaluated again.
  Tile<T> evaluate(Index kernel = 0, Index slot = 0);

  /// `evaluate`, which also leaves the derivatives by the kernel's metrics in `slopes`.
  Tile<T> differentiate(Index kernel = 0, Index slot = 0);

  /// Laid out as the tile is, with rows of zeros up to a multiple of kMicroRows.
  T* slopes(Index geometry) { return scratch(slopes_, geometry); }

  [[nodiscard]] const Plan<T>& plan() const { return plan_; }

  /// out[i] = k(a[i], b[i]).
  void paired(Rows a, Rows b, double* out, Index kernel = 0);

private:
  /// The derivative of the kernel by one of its parts: `factor`, times `others` if there are any.
  struct Outer {
    T factor;
    const T* others;
  };

  void sweep_panels(Rows rows, Rows columns, Shape shape, const std::function<void()>& consume);
  void reserve(Index size);
  T* scratch(std::vector<Buffer<T>>& buffers, Index which);
  void mask(T* values) const;
  Tile<T> make_tile(Index kernel, Index slot, std::optional<Outer> outer);
  void compute(const Formula<T>& formula, T* out, Index level, std::optional<Outer> outer);
  void compute_leaf(const Formula<T>& leaf, T* out, Index level, std::optional<Outer> outer);
  const T* other_factors(const Formula<T>& product, const Formula<T>& part, Index level,
                         const T* others);

  [[nodiscard]] Index count() const { return tile_.rows * tile_.stride; }

  const Plan<T>& plan_;
  Job& job_;
  std::vector<std::unique_ptr<Source<T>>> sources_;
  std::vector<Buffer<T>> metrics_;  ///< by geometry
  std::vector<Buffer<T>> slopes_;   ///< by geometry
  std::vector<Buffer<T>> slots_;    ///< results
  std::vector<Buffer<T>> operands_; ///< by depth in a formula
  Index size_ = 0;                  ///< of each buffer
  Tile<T> tile_{};
  bool triangle_ = false;
};

} // namespace meanmap
