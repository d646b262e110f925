// Gradients of sums of kernel values with respect to the rows, taken while each tile is in cache.
#pragma once

#include "tiles/engine.hpp"
#include "tiles/panels.hpp"

namespace meanmap {

/// Where the gradient with respect to one dense table is summed: row-major, in the table's shape.
/// If `values` is empty, the table is a constant.
struct Gradient {
  const Sample* sample;
  Index table;
  std::span<double> values;
};

/// What the gradients add to the cost of a loop over blocks.
Cost gradient_cost(std::span<const Gradient> gradients);

/// What one piece of work adds to the gradients. Workers make them, and the caller commits them.
struct Increments {
  struct Part {
    double* gradient;
    Rows rows;
    const Metric* metric;
    std::vector<double> values; ///< for each row, at the columns that the metric reads
  };
  std::vector<Part> parts;

  void commit() const;
};

/// The chain rule for one block, from the slopes of its tiles back to its rows.
/// With no gradient wanted it does nothing, and `evaluate` is the tiler's.
template <class T> class Pullback {
public:
  /// If `paired`, the block stands for the pairs (a[i], b[i]) alone, as in `Tiler::sweep_paired`.
  Pullback(Tiler<T>& tiler, std::span<const Gradient> gradients, const Block& block,
           bool paired = false);

  [[nodiscard]] Shape shape() const;

  /// The current tile of one kernel, for `add` to differentiate.
  Tile<T> evaluate(Index kernel = 0, Index slot = 0);

  /// Adds the gradient of Σ k_ij over the kernel's tile.
  void add(Index kernel = 0);

  /// Adds the gradient of Σ c_ij k_ij, where c_ij = coefficient(i, j) counts within the tile.
  template <class Coefficient> void add(Index kernel, Coefficient coefficient) {
    const Tile<T> tile = tile_;
    for (const Chain& chain : chains_) {
      for (Index i = 0; i < tile.rows && reads(kernel, chain); ++i) {
        T* __restrict slopes = tiler_.slopes(chain.geometry) + i * tile.stride;
        for (Index j = 0; j < tile.cols; ++j) {
          slopes[j] *= static_cast<T>(coefficient(i, j));
        }
      }
    }
    add(kernel);
  }

  /// `factor` times all that was added.
  [[nodiscard]] Increments finish(double factor) const;

private:
  /// The rows of one side as a geometry reads them, and the sums for their gradient.
  struct Side {
    double* gradient = nullptr;
    RowPanel<T> rows;
    Buffer<T> sums;
  };

  struct Chain {
    Index geometry = 0;
    Side a;
    Side b; ///< its sums are laid out as `groups` are, unless the block is paired
    ColumnPanel<T> groups;
  };

  [[nodiscard]] bool reads(Index kernel, const Chain& chain) const {
    return tiler_.plan().reads[kernel].contains(chain.geometry);
  }

  template <class Partials> void add_tile(Chain& chain, Partials partials);
  template <class Partials> void add_pairs(Chain& chain, Partials partials);

  Tiler<T>& tiler_;
  Block block_;
  bool paired_;
  std::vector<Chain> chains_;
  Tile<T> tile_{};
};

/// Σ c_i k(a[i], b[i]) for c_i = coefficient(i). Its gradient is added to `gradients`.
template <class T>
double paired_sum(Engine<T>& engine, std::span<const Gradient> gradients, Rows a, Rows b,
                  const std::function<double(Index)>& coefficient, Index kernel = 0);

} // namespace meanmap
