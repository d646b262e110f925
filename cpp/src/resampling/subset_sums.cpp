#include "resampling/subset_sums.hpp"

namespace meanmap {
namespace {

using simd::load;
using simd::store;
using simd::unroll;
using V = simd::Vec<double>;

constexpr Index kLanes = simd::kLanes<double>;
constexpr Index kStrip = SubsetSums::kStrip;
constexpr Index kGroups = SubsetSums::kGroups;
constexpr Index kGroupRows = SubsetSums::kGroupRows;
constexpr Index kVectors = kStrip / kLanes;
constexpr Index kSubsets = Index{1} << kGroupRows;

[[gnu::flatten]] void look_up(const double* tables, const std::uint16_t* entries,
                              const std::uint8_t* strips, Index labellings, double* sums) {
  std::array<simd::Bits<double>, kVectors> lane_bits{};
  for (Index j = 0; j < kStrip; ++j) {
    lane_bits[j / kLanes][j % kLanes] = std::uint64_t{1} << j;
  }
  for (Index b = 0; b < labellings; ++b, entries += kGroups, sums += kLanes) {
    std::array<const double*, kGroups> chosen{};
    unroll<kGroups>([&](Index g) { chosen[g] = tables + g * kSubsets * kStrip + entries[g]; });
    V sum = load(sums);
    // Every byte of the vector holds the labels, so that one load fills it.
    const auto labels = std::bit_cast<simd::Bits<double>>(simd::splat(strips[b]));
    unroll<kVectors>([&](Index v) {
      V column = load(chosen[0] + v * kLanes);
      unroll<kGroups - 1>([&](Index g) { column += load(chosen[g + 1] + v * kLanes); });
      sum += (labels & lane_bits[v]) == 0 ? V{} : column;
    });
    store(sums, sum);
  }
}

} // namespace

SubsetSums::SubsetSums(const Labels& labels, const Labels& column_labels, const Block& block,
                       Index kernels)
    : labels_(labels), block_(block), kernels_(kernels) {
  const Index count = labels.count();
  entries_.reserve(count * kGroups);
  tables_.reserve(kGroups * kSubsets * kStrip);
  std::fill_n(sums_.reserve(kernels * count * kLanes), kernels * count * kLanes, 0.0);
  std::uint8_t* strips = strips_.reserve(round_up(block.b.count, 64) / kStrip * count);
  for (Index j = 0; j < block.b.count; j += 64) {
    for (Index b = 0; b < count; ++b) {
      const std::uint64_t window = column_labels.window(b, block.b.first + j);
      unroll<64 / kStrip>([&](Index s) {
        strips[(j / kStrip + s) * count + b] = static_cast<std::uint8_t>(window >> (s * kStrip));
      });
    }
  }
}

void SubsetSums::select_rows(Index first) {
  std::uint16_t* entries = entries_.data();
  for (Index b = 0; b < labels_.count(); ++b, entries += kGroups) {
    const std::uint64_t window = labels_.window(b, first);
    unroll<kGroups>([&](Index g) {
      entries[g] = static_cast<std::uint16_t>((window >> (g * kGroupRows)) % kSubsets * kStrip);
    });
  }
}

[[gnu::flatten]] void SubsetSums::build_tables(const Tile<double>& tile, Index col) {
  const auto row = [&](Index i, Index v) {
    return i < tile.rows && col + v * kLanes < tile.cols ? load(tile[i] + col + v * kLanes) : V{};
  };
  // The subsets of three rows, in registers. Each entry is then one sum of two.
  const auto subsets = [&](Index i, Index v) {
    const V a = row(i, v);
    const V b = row(i + 1, v);
    const V c = row(i + 2, v);
    return std::array{V{}, a, b, a + b, c, a + c, b + c, a + b + c};
  };
  for (Index g = 0; g < kGroups; ++g) {
    for (Index v = 0; v < kVectors; ++v) {
      const std::array low = subsets(g * kGroupRows, v);
      const std::array high = subsets(g * kGroupRows + 3, v);
      double* table = tables_.data() + g * kSubsets * kStrip + v * kLanes;
      unroll<kSubsets>([&](Index subset) {
        store(table + subset * kStrip, low[subset % 8] + high[subset / 8]);
      });
    }
  }
}

void SubsetSums::add(const Tile<double>& tile, Index kernel) {
  if (std::exchange(selected_row_, tile.row) != tile.row) {
    select_rows(tile.row);
  }
  const Index count = labels_.count();
  for (Index col = 0; col < tile.cols; col += kStrip) {
    build_tables(tile, col);
    look_up(tables_.data(), entries_.data(),
            strips_.data() + (tile.col + col - block_.b.first) / kStrip * count, count,
            sums_.data() + kernel * count * kLanes);
  }
}

std::vector<double> SubsetSums::totals() const {
  std::vector<double> totals(kernels_ * labels_.count());
  for (Index i = 0; i < std::ssize(totals); ++i) {
    totals[i] = simd::sum(load(sums_.data() + i * kLanes));
  }
  return totals;
}

} // namespace meanmap
