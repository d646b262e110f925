// A source makes tiles of one metric. Dense, sparse and supplied values each have their own.
#pragma once

#include "meanmap/kernel.hpp"
#include "tiles/micro.hpp"
#include "tiles/rows.hpp"

namespace meanmap {

/// A metric on scaled columns, as all the leaves that share it need it.
struct Geometry {
  Metric metric;
  bool sparse = false;
  Index width = 0;             ///< columns read from the table
  double unit = 1;             ///< a power of two that multiplies every value, so exactly
  std::vector<double> weights; ///< multiply the differences, column by column; empty for ones
  double slope = 0;            ///< of the steepest profile that reads it
  bool strict = false;         ///< whether full float64 accuracy is needed
  bool placeless = false;      ///< whether a pair needs the same bits wherever its rows lie
  bool cusp = false;           ///< whether a second derivative is asked for, and has none at zero

  /// Coordinates of a row: a periodic column has two.
  [[nodiscard]] Index depth() const { return width * (metric.period > 0 ? 2 : 1); }
};

/// A rectangle of pairs, counted from the start of the source's rows and columns.
struct Window {
  Index row;
  Index col;
  Index rows;
  Index cols;
};

template <class T> class Source {
public:
  virtual ~Source() = default;

  /// Call this first. Any number of runs of rows, `rows` in all, may then meet the same columns.
  virtual void set_columns(Rows columns, Index rows) = 0;
  virtual void set_rows(Rows rows) = 0;

  /// Writes a row-major window, and may write anything in its padding.
  virtual void fill(Window window, T* out, Index stride) = 0;

  /// out[i] = metric(a[i], b[i]). It forgets the rows and columns.
  virtual void fill_paired(Rows a, Rows b, T* out) = 0;
};

template <class T> std::unique_ptr<Source<T>> dense_source(const Geometry& geometry);
template <class T> std::unique_ptr<Source<T>> sparse_source(const Geometry& geometry);
template <class T> std::unique_ptr<Source<T>> supplied_source(const Geometry& geometry);

} // namespace meanmap
