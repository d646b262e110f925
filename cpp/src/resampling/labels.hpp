// Splits of the pooled rows, as one bit for each row and labelling.
#pragma once

#include "meanmap/resampling.hpp"
#include "runtime/job.hpp"

namespace meanmap {

/// A view of the `DrawnLabels` of a run of rows.
class Labels {
public:
  Labels(std::span<const std::uint64_t> bits, std::span<const Index> marked, Index rows)
      : rows_(rows), words_(words_for(rows)), bits_(bits), marked_(marked) {
    require(!marked.empty() && std::ssize(bits) == count() * words_,
            "the labels were drawn for other rows");
  }

  static constexpr Index words_for(Index rows) { return rows / 64 + 2; }

  [[nodiscard]] Index rows() const { return rows_; }
  [[nodiscard]] Index count() const { return std::ssize(marked_); }
  [[nodiscard]] Index marked(Index labelling) const { return marked_[labelling]; }

  /// `count` of the labellings, from `first` on.
  [[nodiscard]] Labels part(Index first, Index count) const {
    return {bits_.subspan(first * words_, count * words_), marked_.subspan(first, count), rows_};
  }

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

  [[nodiscard]] bool is_marked(Index labelling, Index row) const {
    return (window(labelling, row) & 1U) != 0;
  }

  /// The sum of the marked rows' values.
  [[nodiscard]] double sum_marked(Index labelling, std::span<const double> values) const;

private:
  Index rows_;
  Index words_;
  std::span<const std::uint64_t> bits_;
  std::span<const Index> marked_;
};

} // namespace meanmap
