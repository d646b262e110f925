// The chain rule between one metric's tiles and the rows of a block, in both directions.
#pragma once

#include "tiles/products.hpp"

namespace meanmap {

/// What is asked of one side's table, as in `Variable`.
struct Request {
  double* gradient = nullptr;
  const Sample* direction = nullptr;
  bool for_scale = false;
};

/// What one piece of work adds to the gradients. Workers make them, and the caller commits them.
struct Increments {
  struct Part {
    double* gradient;
    Rows rows;
    const Metric* metric;
    std::vector<double> values; ///< for each row, at the columns that the metric reads
    std::vector<Index> only{};  ///< if given, each of those columns has one value, at this row
  };
  std::vector<Part> parts;

  void commit() const;
};

/// Below, m is the metric, and its rate is the derivative of m along the directions.
template <class T> class Chain {
public:
  Chain(const Geometry& geometry, const Block& block, std::array<Request, 2> requests, bool paired);
  Chain(const Chain&) = delete;
  Chain& operator=(const Chain&) = delete;

  /// Whether either side has a direction.
  [[nodiscard]] bool moves() const { return !still_[0] || !still_[1]; }
  [[nodiscard]] bool wide() const { return by_metric_.products.has_value(); }

  /// Call this first at each tile. It throws if rows that coincide at a cusp move apart.
  void inspect(const Tile<T>& metric);

  /// Writes the tile of rates.
  void push(T* rates);

  /// Adds the gradient of Σ slopes × m, or of Σ slopes × rate.
  void pull(const T* slopes);
  void pull_rates(const T* slopes);

  /// Appends `factor` times all that was added.
  void finish(double factor, Increments& increments) const;

private:
  struct Sums {
    const Panels<T>* panels;
    std::optional<Differences<T>> differences{};
    std::optional<Products<T>> products{};
  };

  void read_tangents(Index side);
  void refuse_cusps(const Tile<T>& metric) const;
  Differences<T>& differences(Sums& sums);
  void pull(Sums& sums, const T* slopes, bool by_products);
  [[nodiscard]] std::vector<double> total(const Sums& sums, Index side) const;
  [[nodiscard]] std::vector<double> gradient(Index side, double factor) const;
  [[nodiscard]] bool for_scale(Index side) const;
  void fold(Index side, double factor, Increments::Part& part) const;

  const Geometry& geometry_;
  std::array<Rows, 2> rows_;
  std::array<Request, 2> requests_;
  std::array<bool, 2> wanted_;
  std::array<bool, 2> still_;
  bool paired_;
  std::vector<double> weights_; ///< ∂m / ∂coordinate, over the partial that `Differences` sums
  Panels<T> values_;
  Panels<T> tangents_; ///< the coordinates' own rates, times the weights
  Sums by_metric_{&values_};
  Sums by_rate_{&tangents_};
  Sums by_turn_{&values_}; ///< on a circle, a tangent turns as its row moves
  double too_near_ = 0;    ///< a metric under this cancels in the products
  bool cancels_ = false;
  Tile<T> tile_{};
};

} // namespace meanmap
