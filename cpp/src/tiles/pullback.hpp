// Gradients of sums of kernel values with respect to the rows, taken while each tile is in cache.
#pragma once

#include "meanmap/gradient.hpp"
#include "tiles/chain.hpp"
#include "tiles/engine.hpp"

#include <list>

namespace meanmap {

/// Where the gradient with respect to one dense table is summed: row-major, in the table's shape.
/// If `values` is empty, the table is a constant.
struct Gradient {
  const Sample* sample;
  Index table;
  std::span<double> values;
  const Sample* direction = nullptr; ///< see `Variable`
  bool for_scale = false;

  static Gradient of(const Variable& x) {
    return {x.rows, 0, x.gradient, x.direction, x.for_scale};
  }
};

inline bool has_direction(std::span<const Gradient> gradients) {
  return std::ranges::any_of(gradients, [](const Gradient& g) { return g.direction != nullptr; });
}

/// What the gradients add to the cost of a loop over blocks.
Cost gradient_cost(std::span<const Gradient> gradients);

/// The chain rule for one block, from the slopes of its tiles back to its rows.
/// With no gradient wanted it does nothing, and `evaluate` is the tiler's.
///
/// After `Engine::add_partials`, the kernel's place is taken by its derivative along the
/// directions, Σ_g (∂k / ∂m_g) × (rate of the metric m_g). So any sum that is linear in the kernel
/// gives its own directional derivative, whose gradient is a Hessian-vector product.
template <class T> class Pullback {
public:
  /// If `paired`, the block stands for the pairs (a[i], b[i]) alone, as in `Tiler::sweep_paired`.
  Pullback(Tiler<T>& tiler, std::span<const Gradient> gradients, const Block& block,
           bool paired = false);

  /// Calls `consume` at each tile, or at none if all are zero since no row moves.
  void sweep(const std::function<void()>& consume);

  /// The current tile of one kernel, for `add` to differentiate.
  Tile<T> evaluate(Index kernel = 0, Index slot = 0);

  /// Adds the gradient of Σ k_ij over the kernel's tile.
  void add(Index kernel = 0);

  /// Adds the gradient of Σ c_ij k_ij, where c_ij = coefficient(i, j) counts within the tile.
  template <class Coefficient> void add(Index kernel, Coefficient coefficient) {
    const Tile<T> tile = tile_;
    for (const Link& link : links_) {
      for (T* all : {link.slopes, link.rate_slopes}) {
        for (Index i = 0; i < tile.rows && all != nullptr && reads(kernel, link); ++i) {
          T* __restrict slopes = all + i * tile.stride;
          for (Index j = 0; j < tile.cols; ++j) {
            slopes[j] *= static_cast<T>(coefficient(i, j));
          }
        }
      }
    }
    add(kernel);
  }

  /// `factor` times all that was added.
  [[nodiscard]] Increments finish(double factor) const;

private:
  /// A geometry's chain, and the derivatives of the current tile by its metric and by its rate.
  struct Link {
    template <class... Arguments>
    explicit Link(Index which, const Arguments&... arguments)
        : geometry(which), chain(arguments...) {}

    Index geometry;
    Chain<T> chain;
    T* slopes = nullptr;
    T* rate_slopes = nullptr;
    std::array<Buffer<T>, 2> buffers;
  };

  [[nodiscard]] bool reads(Index kernel, const Link& link) const {
    return tiler_.plan().reads[kernel].contains(link.geometry);
  }

  Tile<T> evaluate_along();

  Tiler<T>& tiler_;
  Block block_;
  bool paired_;
  std::list<Link> links_;
  Tile<T> tile_{};
  Buffer<T> values_;
  Buffer<T> rates_;
};

/// Calls visit(block, pullback) at each tile, and adds `factor` times what it adds.
template <class T, class Visit>
void pull_back(Engine<T>& engine, std::vector<Block> regions, std::span<const Gradient> gradients,
               double factor, Visit visit) {
  engine.reduce(
      engine.partition(std::move(regions)),
      [&](const Block& block, Tiler<T>& tiler) {
        Pullback<T> pullback(tiler, gradients, block);
        pullback.sweep([&] { visit(block, pullback); });
        return pullback.finish(factor);
      },
      [](const Block&, const Increments& increments) { increments.commit(); },
      gradient_cost(gradients));
}

/// Σ c_i k(a[i], b[i]) for c_i = coefficient(i). Its gradient is added to `gradients`.
template <class T>
double paired_sum(Engine<T>& engine, std::span<const Gradient> gradients, Rows a, Rows b,
                  const std::function<double(Index)>& coefficient, Index kernel = 0);

} // namespace meanmap
