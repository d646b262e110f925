// The sums of the marked rows of a strip of numbers, for many labellings at once.
//
// The 64 subset sums of six rows are built once, in L1. A labelling then pays one load and one add
// for six rows, where a matrix product would pay six multiply-adds. Loads are what limits this, so
// 16-bit numbers go four times as fast as doubles.
#pragma once

#include "resampling/labels.hpp"
#include "tiles/simd.hpp"

#include <tuple>

namespace meanmap {

template <class T> class SubsetTables {
public:
  static constexpr Index kGroupRows = 6;
  /// Tables in L1 at once, of 4 kB each.
  static constexpr Index kGroups = 6;
  static constexpr Index kRows = kGroups * kGroupRows;
  /// Columns in a table's entry: a cache line.
  static constexpr Index kStrip = 64 / sizeof(T);
  static constexpr Index kVectors = kStrip / simd::kLanes<T>;
  using V = simd::Vec<T>;
  using Entry = std::array<V, kVectors>;

  explicit SubsetTables(const Labels& labels) : labels_(labels) {
    entries_.reserve(kRuns * labels.count() * kGroups);
    tables_.reserve(kGroups * kSubsets * kStrip);
  }

  /// Takes the strip of rows from `first`. Its vector v of row i is row(i, v).
  template <class Row> [[gnu::flatten]] void build(Index first, Row row) {
    select_rows(first);
    for (Index g = 0; g < kGroups; ++g) {
      std::array<Entry, kGroupRows> rows;
      simd::unroll<kGroupRows>([&](Index i) {
        simd::unroll<kVectors>([&](Index v) { rows[i][v] = row(g * kGroupRows + i, v); });
      });
      write_subsets<kGroupRows>(rows, {}, tables_.data() + g * kSubsets * kStrip);
    }
  }

  /// Calls use(labelling, the sums of its marked rows) for each, with the rows in `Parts` parts.
  template <Index Parts = 1, class Use>
  [[gnu::flatten, gnu::noinline]] void look_up(const Use use) const {
    const auto* tables = reinterpret_cast<const std::byte*>(tables_.data());
    const std::uint16_t* entries = selected_;
    for (Index b = 0, count = labels_.count(); b < count; ++b, entries += kGroups) {
      std::array<Entry, Parts> sums;
      simd::unroll<kGroups>([&](Index g) {
        const auto* entry = reinterpret_cast<const T*>(tables + entries[g]);
        simd::unroll<kVectors>([&](Index v) {
          const V part = simd::load(entry + v * simd::kLanes<T>);
          V& sum = sums[g % Parts][v];
          sum = g < Parts ? part : sum + part;
        });
      });
      std::apply([&](const auto&... parts) { use(b, parts...); }, sums);
    }
  }

private:
  static constexpr Index kSubsets = Index{1} << kGroupRows;

  /// Runs of kRows whose labels are read together, since each labelling's lie far from the next.
  static constexpr Index kRuns = 8;

  /// `sum` plus each subset of the first `Count` rows, a whole cache line at a time.
  template <Index Count>
  static void write_subsets(const std::array<Entry, kGroupRows>& rows, Entry sum, T* table) {
    if constexpr (Count == 0) {
      simd::unroll<kVectors>(
          [&](Index v) { simd::store(table + v * simd::kLanes<T>, simd::held(sum[v])); });
    } else {
      write_subsets<Count - 1>(rows, sum, table);
      simd::unroll<kVectors>([&](Index v) { sum[v] += rows[Count - 1][v]; });
      write_subsets<Count - 1>(rows, sum, table + (kStrip << (Count - 1)));
    }
  }

  void select_rows(Index first) {
    const Index count = labels_.count();
    if (first < first_ || first >= end_ || (first - first_) % kRows != 0) {
      first_ = first;
      end_ = std::min(first + kRuns * kRows, labels_.rows());
      for (Index b = 0; b < count; ++b) {
        for (Index run = 0; first + run * kRows < end_; ++run) {
          write_entries(labels_.window(b, first + run * kRows),
                        entries_.data() + (run * count + b) * kGroups);
        }
      }
    }
    selected_ = entries_.data() + (first - first_) / kRows * count * kGroups;
  }

  /// Spreads the groups' six bits over 16 each, four groups at a time.
  static void write_entries(std::uint64_t window, std::uint16_t* entries) {
    const auto offsets = [](std::uint64_t bits, std::uint64_t tables) {
      bits = (bits & 0xfffU) | (bits & 0xfff000U) << 20U;
      return ((bits << 6U | bits << 16U) & 0x0fc0'0fc0'0fc0'0fc0U) | tables;
    };
    const std::array words{offsets(window, 0x3000'2000'1000'0000U),
                           offsets(window >> 24U & 0xfffU, 0x5000'4000U)};
    std::memcpy(entries, words.data(), kGroups * sizeof *entries);
  }

  const Labels& labels_;
  Index first_ = 0;
  Index end_ = 0;
  const std::uint16_t* selected_ = nullptr;
  Buffer<std::uint16_t> entries_; ///< for each run, labelling and group, its entry's byte
  Buffer<T> tables_;
};

} // namespace meanmap
