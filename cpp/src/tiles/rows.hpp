// Runs of a sample's rows, and the one place where numbers are read from the caller's memory.
#pragma once

#include "meanmap/sample.hpp"

#include <algorithm>

namespace meanmap {

/// Positions first, ..., first + count - 1 in a sample, or in a list of picks from it.
struct Rows {
  const Sample* sample = nullptr;
  Index first = 0;
  Index count = 0;
  const Index* picks = nullptr;

  static Rows all(const Sample& sample) { return {&sample, 0, sample.rows()}; }
  static Rows picked(const Sample& sample, std::span<const Index> picks) {
    return {&sample, 0, std::ssize(picks), picks.data()};
  }

  /// At most `most` rows, from `offset` into this run.
  [[nodiscard]] Rows part(Index offset, Index most) const {
    return {sample, first + offset, std::min(most, count - offset), picks};
  }

  /// The sample's number for row `i` of this run.
  Index operator[](Index i) const { return picks != nullptr ? picks[first + i] : first + i; }

  template <class Kind> [[nodiscard]] const Kind& table(Index which) const {
    return std::get<Kind>(sample->tables[which]);
  }

  bool operator==(const Rows&) const = default;
};

/// out[i * stride + j] = table[rows[i], columns[j]], where no columns means all of them.
template <class T>
void read(const Dense& table, Rows rows, std::span<const Index> columns, T* out, Index stride);

} // namespace meanmap
