// Σ s_i s_j k_ij for many 0/1 labellings s at once.
//
// The 64 subset sums of six rows of a tile are built once, in L1. A labelling then pays one load
// and one add for six rows, where a matrix product would pay six multiply-adds.
#pragma once

#include "resampling/labels.hpp"
#include "tiles/tiler.hpp"

namespace meanmap {

/// The sums of one block, for several kernels.
class SubsetSums {
public:
  static constexpr Index kGroupRows = 6;
  /// Columns in a table's entry: a cache line.
  static constexpr Index kStrip = 8;
  /// Tables in L1 at once, of 4 kB each.
  static constexpr Index kGroups = 6;
  static constexpr Shape kShape{kGroups * kGroupRows, 64};

  /// `labels` are those of the block's rows, and `column_labels` those of its columns.
  SubsetSums(const Labels& labels, const Labels& column_labels, const Block& block, Index kernels);

  void add(const Tile<double>& tile, Index kernel);

  /// A row per kernel and a column per labelling.
  [[nodiscard]] std::vector<double> totals() const;

private:
  void select_rows(Index first);
  void build_tables(const Tile<double>& tile, Index col);

  const Labels& labels_;
  Block block_;
  Index kernels_;
  Index selected_row_ = -1;
  Buffer<std::uint16_t> entries_; ///< for each labelling and group, the offset of its entry
  Buffer<std::uint8_t> strips_;   ///< for each strip and labelling, the labels of its columns
  Buffer<double> tables_;
  Buffer<double> sums_; ///< a vector for each kernel and labelling
};

} // namespace meanmap
