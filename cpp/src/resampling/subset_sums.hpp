// Σ s_i s_j k_ij for many 0/1 labellings s at once.
#pragma once

#include "resampling/subset_tables.hpp"
#include "tiles/tiler.hpp"

namespace meanmap {

/// The sums of one block, for several kernels, whose tiles hold doubles or rounded 16-bit values.
template <class T> class SubsetSums {
public:
  static constexpr Shape kShape{SubsetTables<T>::kRows, 64, SubsetTables<T>::kStrip};

  /// `labels` are those of the block's rows, and `column_labels` those of its columns.
  SubsetSums(const Labels& labels, const Labels& column_labels, const Block& block, Index kernels);

  /// Rounded values beyond kRoundedSteps are `fine`: only half as many add in 16 bits.
  void add(const Tile<T>& tile, Index kernel, bool fine = false);

  /// A row per kernel and a column per labelling.
  [[nodiscard]] std::vector<double> totals() const;

private:
  static constexpr bool kRounded = std::is_integral_v<T>;
  static constexpr Index kStrip = SubsetTables<T>::kStrip;
  using Sum = std::conditional_t<kRounded, std::int32_t, double>;
  /// Each labelling's partial sums stream through L1 beside the tables, so fewer are quicker.
  static constexpr Index kSums = kRounded ? 4 : simd::kLanes<double>;
  using StripLabels = std::conditional_t<kRounded, std::uint32_t, std::uint8_t>;

  SubsetTables<T> tables_;
  Index count_;
  Index kernels_;
  Index first_column_;
  Buffer<StripLabels> strips_; ///< for each strip and labelling, the labels of its columns
  Buffer<Sum> sums_;           ///< kSums for each kernel and labelling
};

} // namespace meanmap
