// A dense metric's derivatives, pair by pair. Nothing cancels, however near two rows are.
#pragma once

#include "tiles/panels.hpp"
#include "tiles/tiler.hpp"

namespace meanmap {

/// The rows of a block and its columns. Tiles count their positions from the start of these.
template <class T> using Panels = std::array<RowPanel<T>, 2>;

/// For each row of the wanted sides, the sum over its pairs of a slope times the partial derivative
/// of the unweighted metric: a - b, sign(a - b) or b.
template <class T> class Differences {
public:
  /// If `paired`, a tile is one row of the pairs (a[i], b[i]).
  Differences(Metric::Kind kind, const Panels<T>& panels, std::array<bool, 2> wanted, bool paired);

  /// The slopes need rows of zeros up to a multiple of kMicroRows.
  void pull(const Tile<T>& slopes);

  /// Adds the sums of a side's first rows to a row-major matrix.
  void add_sums(Index side, std::span<double> out) const;

  /// Adds the derivatives of the metric along one side's `tangents`, which never change, to a tile.
  void push(Index side, const RowPanel<T>& tangents, const Tile<T>& shape, T* out);

private:
  Metric::Kind kind_;
  const Panels<T>& panels_;
  std::array<bool, 2> wanted_;
  bool paired_;
  ColumnPanel<T> groups_;
  std::optional<ColumnPanel<T>> tangent_groups_;
  std::array<Buffer<T>, 2> sums_; ///< the columns' are laid out as `groups_` are, unless paired
};

} // namespace meanmap
