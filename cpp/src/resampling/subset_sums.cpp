#include "resampling/subset_sums.hpp"

#include "resampling/rounding.hpp"

namespace meanmap {
namespace {

using simd::kLanes;
using simd::load;
using simd::store;
using simd::unroll;
using simd::Vec;

static_assert(SubsetTables<Short>::kRows * kRoundedSteps <= std::numeric_limits<Short>::max());

/// Adds each labelling's marked columns to its vector of `sums`.
void add_marked(const SubsetTables<double>& tables, const std::uint8_t* strips, double* sums) {
  constexpr Index kVectors = SubsetTables<double>::kVectors;
  std::array<simd::Bits<double>, kVectors> lane_bits{};
  for (Index j = 0; j < SubsetTables<double>::kStrip; ++j) {
    lane_bits[j / kLanes<double>][j % kLanes<double>] = std::uint64_t{1} << j;
  }
  tables.look_up([=](Index b, const auto& columns) {
    Vec<double> sum = load(sums + b * kLanes<double>);
    // Every byte of the vector holds the labels, so that one load fills it.
    const auto labels = std::bit_cast<simd::Bits<double>>(simd::splat(strips[b]));
    unroll<kVectors>(
        [&](Index v) { sum += (labels & lane_bits[v]) == 0 ? Vec<double>{} : columns[v]; });
    store(sums + b * kLanes<double>, sum);
  });
}

/// Word j of a rounded strip holds columns j and j + 16, whose labels are as far apart.
template <Index Parts>
void add_marked(const SubsetTables<Short>& tables, const std::uint32_t* strips,
                std::int32_t* sums) {
  constexpr Index kVectors = SubsetTables<Short>::kVectors;
  using Four = simd::VectorOf<std::int32_t, 16>::type;
  std::array<Vec<Short>, kVectors> lane_bits{};
  for (Index j = 0; j < SubsetTables<Short>::kStrip; ++j) {
    lane_bits[j / kLanes<Short>][j % kLanes<Short>] = static_cast<Short>(1 << (j / 2));
  }
  tables.look_up<Parts>([=](Index b, const auto&... columns) {
    Vec<std::int32_t> sum{};
    const auto labels = std::bit_cast<Vec<Short>>(simd::splat(strips[b]));
    unroll<kVectors>([&](Index v) {
      const auto marks = Vec<Short>((labels & lane_bits[v]) == lane_bits[v]); // true is -1
      sum += (simd::pair_products(columns[v], marks) + ...);
    });
    Four total;
    std::memcpy(&total, sums + 4 * b, sizeof total);
    total -= simd::fold<sizeof total>(sum, std::plus{});
    std::memcpy(sums + 4 * b, &total, sizeof total);
  });
}

} // namespace

template <class T>
SubsetSums<T>::SubsetSums(const Labels& labels, const Labels& column_labels, const Block& block,
                          Index kernels)
    : tables_(labels), count_(labels.count()), kernels_(kernels), first_column_(block.b.first) {
  const Index size = kernels * count_ * kSums;
  std::fill_n(sums_.reserve(size), size, Sum{0});
  StripLabels* strips = strips_.reserve(round_up(block.b.count, 64) / kStrip * count_);
  for (Index j = 0; j < block.b.count; j += 64) {
    for (Index b = 0; b < count_; ++b) {
      const std::uint64_t window = column_labels.window(b, block.b.first + j);
      unroll<64 / kStrip>([&](Index s) {
        strips[(j / kStrip + s) * count_ + b] = static_cast<StripLabels>(window >> (s * kStrip));
      });
    }
  }
}

template <class T> void SubsetSums<T>::add(const Tile<T>& tile, Index kernel, bool fine) {
  for (Index col = 0; col < tile.cols; col += kStrip) {
    tables_.build(tile.row, [&](Index i, Index v) {
      const Index j = col + v * kLanes<T>;
      return i < tile.rows && j < tile.stride ? load(tile[i] + j) : Vec<T>{};
    });
    const StripLabels* strips = strips_.data() + (tile.col + col - first_column_) / kStrip * count_;
    Sum* sums = sums_.data() + kernel * count_ * kSums;
    if constexpr (!kRounded) {
      add_marked(tables_, strips, sums);
    } else if (fine) {
      add_marked<2>(tables_, strips, sums);
    } else {
      add_marked<1>(tables_, strips, sums);
    }
  }
}

template <class T> std::vector<double> SubsetSums<T>::totals() const {
  static_assert(!kRounded || kLargestEdge * kLargestEdge / kSums * 2 * kRoundedSteps <=
                                 std::numeric_limits<std::int32_t>::max());
  std::vector<double> totals(kernels_ * count_);
  for (Index i = 0; i < std::ssize(totals); ++i) {
    totals[i] = std::accumulate(sums_.data() + i * kSums, sums_.data() + (i + 1) * kSums, 0.0);
  }
  return totals;
}

template class SubsetSums<double>;
template class SubsetSums<Short>;

} // namespace meanmap
