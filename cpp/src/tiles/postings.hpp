// An inverted index of sparse rows: for each feature, the rows that have it.
#pragma once

#include "runtime/random.hpp"
#include "runtime/support.hpp"
#include "tiles/rows.hpp"

#include <bit>

namespace meanmap {

class Postings {
public:
  /// A feature's values, one for each of `rows`. Where `rows` is null there is one for every row.
  struct List {
    const std::uint32_t* rows;
    const double* values;
    Index count;
  };

  void build(const Sparse& table, Rows rows) {
    Index entries = 0;
    for (Index i = 0; i < rows.count; ++i) {
      entries += table.offsets[rows[i] + 1] - table.offsets[rows[i]];
    }
    row_count_ = rows.count;
    slots_.assign(std::bit_ceil<std::size_t>(3 * std::min(entries, table.cols) / 2 + 1), Slot{});
    hashed_ = std::ssize(slots_) < table.cols;

    const auto for_each_entry = [&](auto visit) {
      for (Index i = 0; i < rows.count; ++i) {
        for (Index at = table.offsets[rows[i]]; at < table.offsets[rows[i] + 1]; ++at) {
          visit(slots_[locate(table.indices[at])], static_cast<std::uint32_t>(i), at);
        }
      }
    };
    for_each_entry([&](Slot& slot, std::uint32_t, Index at) {
      slot.feature = table.indices[at];
      ++slot.count;
    });
    Index size = 0;
    for (Slot& slot : slots_) {
      slot.start = static_cast<std::uint32_t>(size);
      size += is_common(slot) ? row_count_ : slot.count;
    }
    require(size >> 32 == 0, "sparse rows have too many entries");
    values_.assign(size, 0);
    rows_.resize(size);
    // A rare feature's list is written from `start`, which is then moved back.
    for_each_entry([&](Slot& slot, std::uint32_t row, Index at) {
      const Index place = is_common(slot) ? slot.start + row : slot.start++;
      rows_[place] = row;
      values_[place] = table.values[at];
    });
    for (Slot& slot : slots_) {
      slot.start -= is_common(slot) ? 0 : slot.count;
    }
  }

  List operator[](Index feature) const {
    const Slot& slot = slots_[locate(feature)];
    const double* values = values_.data() + slot.start;
    return is_common(slot) ? List{nullptr, values, row_count_}
                           : List{rows_.data() + slot.start, values, slot.count};
  }

private:
  struct Slot {
    Index feature = -1;
    std::uint32_t start = 0;
    std::uint32_t count = 0;
  };

  /// From here up, a dense vector is quicker to add than a list to scatter.
  [[nodiscard]] bool is_common(const Slot& slot) const {
    return 6 * Index{slot.count} > row_count_;
  }

  /// The slot that holds the feature, or the empty one that would.
  [[nodiscard]] std::size_t locate(Index feature) const {
    if (!hashed_) {
      return feature;
    }
    const std::size_t mask = slots_.size() - 1;
    std::size_t at = mix(feature) & mask;
    while (slots_[at].feature != feature && slots_[at].feature >= 0) {
      at = (at + 1) & mask;
    }
    return at;
  }

  std::vector<Slot> slots_;
  std::vector<std::uint32_t> rows_;
  std::vector<double> values_;
  Index row_count_ = 0;
  bool hashed_ = false;
};

} // namespace meanmap
