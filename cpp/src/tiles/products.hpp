// The sums of `Differences` by matrix products, as Σ s (a - b) = a Σ s - Σ s b on centred rows.
// That takes half the time on wide rows, and cancels for pairs far nearer than the centre is.
#pragma once

#include "tiles/differences.hpp"

namespace meanmap {

template <class T> class Products {
public:
  /// Whether rows of this depth fill enough of the micro-kernel to gain.
  static constexpr bool suits(Index depth) {
    return 2 * depth > round_up(depth, kMicroCols<T>) + 8;
  }

  /// The metric is a squared distance or a dot product. A panel that is `zero` is not multiplied.
  Products(Metric::Kind kind, const Panels<T>& panels, std::array<bool, 2> wanted,
           std::array<bool, 2> zero);

  /// The largest squared distance from the centre, with the coordinates' squares so weighted.
  [[nodiscard]] double reach(std::span<const double> weights) const;

  /// Skips the product for one of two wanted sides of a distance. Its sums g then lack a
  /// term, whose share of Σ_i g_ik x_ik follows from the other side's: `add_spared` adds that.
  void spare(Index side) { spared_ = side; }
  void add_spared(Index side, std::span<double> out) const;

  void pull(const Tile<T>& slopes);
  void add_sums(Index side, std::span<double> out) const;

private:
  struct Side {
    Index count = 0;
    Buffer<T> rows;             ///< centred, in strips of kMicroCols coordinates
    Buffer<T> sums;             ///< Σ s b, laid out alike
    std::vector<double> totals; ///< Σ s

    /// Where coordinate k of row i lies, for a k that starts a strip.
    [[nodiscard]] Index place(Index i, Index k) const { return k * count + i * kMicroCols<T>; }
  };

  const Panels<T>& panels_;
  bool distance_;
  Index depth_;
  std::array<bool, 2> wanted_;
  std::array<bool, 2> zero_;
  Index spared_ = -1;
  std::vector<T> centre_;
  std::array<Side, 2> sides_;
};

} // namespace meanmap
