// Splits of the pooled rows, as one bit for each row and labelling.
#pragma once

#include "meanmap/resampling.hpp"
#include "runtime/job.hpp"

#include <limits>

namespace meanmap {

/// Statistics tie if they differ by less than this share of a typical term of their sums.
constexpr double kTieRounding = 32 * std::numeric_limits<double>::epsilon();

/// Labelling 0 is the observed one. The set bits mark the smaller side, which keeps sums accurate.
class Labels {
public:
  Labels(const Splits& splits, Index rows, const Resamples& resamples, Job& job);

  [[nodiscard]] Index count() const { return count_; }
  [[nodiscard]] bool enumerated() const { return enumerated_; }
  [[nodiscard]] Index marked(Index labelling) const { return marked_[labelling]; }

  void require_marked(Index least) const {
    require(std::ranges::min(marked_) >= least, "a split leaves too few rows on one side");
  }

  /// The labels of the 64 rows from `first` on, the first in the lowest bit. Past the end are
  /// zeros.
  [[nodiscard]] std::uint64_t window(Index labelling, Index first) const {
    const std::uint64_t* word = &bits_[labelling * words_ + first / 64];
    const auto shift = static_cast<unsigned>(first % 64);
    return (word[0] >> shift) | (word[1] << 1U << (63 - shift));
  }

  /// The sum of the marked rows' values.
  [[nodiscard]] double sum_marked(Index labelling, const double* values) const;

private:
  void pack(Index labelling, std::span<const std::uint8_t> units,
            std::span<const Index> unit_of_row);

  Index rows_;
  Index words_;
  Index count_;
  bool enumerated_;
  std::vector<std::uint64_t> bits_;
  std::vector<Index> marked_;
};

} // namespace meanmap
