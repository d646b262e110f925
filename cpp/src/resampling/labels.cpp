#include "resampling/labels.hpp"

#include "runtime/random.hpp"
#include "tiles/simd.hpp"

#include <array>
#include <bit>
#include <cmath>
#include <cstring>

namespace meanmap {
namespace {

/// The units first, ..., first + size - 1.
struct Run {
  Index first;
  Index size;
};

/// A flag for each unit that is wanted. Marks that fall elsewhere are dropped.
struct Flags {
  Index first;
  std::vector<std::uint8_t> values;

  [[nodiscard]] Run within(Run run) const {
    const Index start = std::max(first, run.first);
    return {start, std::min(first + std::ssize(values), run.first + run.size) - start};
  }
};

constexpr Index kLeaf = 4096;

/// n choose k, or some number above 10^15 if it is.
double choose(Index n, Index k) {
  double ways = k <= n ? 1 : 0;
  for (Index i = 1; i <= std::min(k, n - k) && ways < 1e15; ++i) {
    ways = std::round(ways * real(n + 1 - i) / real(i));
  }
  return ways;
}

/// Marks the subset of number `rank` in lexicographic order. Number 0 is the first `marked`.
void mark_enumerated(Flags& flags, Run run, Index marked, double rank) {
  const auto mark = [&](Run some) {
    if (const Run wanted = flags.within(some); wanted.size > 0) {
      std::fill_n(&flags.values[wanted.first - flags.first], wanted.size, 1);
    }
  };
  for (; marked > 0 && rank > 0; ++run.first, --run.size) {
    const double with_this = choose(run.size - 1, marked - 1);
    if (rank < with_this) {
      mark({run.first, 1});
      --marked;
    } else {
      rank -= with_this;
    }
  }
  mark({run.first, marked});
}

/// Floyd's algorithm, on flags that are all clear.
void mark_leaf(std::uint8_t* flags, Index size, Index marked, Random random) {
  for (Index last = size - marked; last < size; ++last) {
    const Index pick = random.below(last + 1);
    flags[last] = flags[pick];
    flags[pick] = 1;
  }
}

/// Marks a uniformly random subset. A hypergeometric draw splits it between two halves, each with
/// its own stream, so a block's labels follow from the seed and one path down this tree.
void mark_random(Flags& flags, Run run, Index marked, Random random) {
  const Run wanted = flags.within(run);
  if (wanted.size <= 0) {
    return;
  }
  if (run.size > kLeaf) {
    const Index half = run.size / 2;
    const Index left = random.hypergeometric(run.size, marked, half);
    mark_random(flags, {run.first, half}, left, random.branch(0));
    mark_random(flags, {run.first + half, run.size - half}, marked - left, random.branch(1));
    return;
  }
  std::array<std::uint8_t, kLeaf> leaf;
  std::fill_n(leaf.begin(), run.size, 0);
  mark_leaf(leaf.data(), run.size, marked, random);
  std::copy_n(&leaf[wanted.first - run.first], wanted.size,
              &flags.values[wanted.first - flags.first]);
}

void mark(Flags& flags, const Splits& splits, Index labelling, bool enumerated,
          std::uint64_t seed) {
  Index first = 0;
  double rank = real(labelling);
  const Random random = Random(seed).branch(labelling);
  for (const auto [size, marked] : splits.strata) {
    if (enumerated || labelling == 0) {
      const double ways = choose(size, marked);
      mark_enumerated(flags, {first, size}, marked, std::fmod(rank, ways));
      rank = std::floor(rank / ways);
    } else if (size > 0 && size <= kLeaf && flags.within({first, size}).size == size) {
      mark_leaf(&flags.values[first - flags.first], size, marked, random.branch(first));
    } else {
      mark_random(flags, {first, size}, marked, random.branch(first));
    }
    first += size;
  }
}

/// Sets a bit for each flag, or with `flip` for each that is not set.
void pack(std::vector<std::uint8_t> flags, bool flip, std::uint64_t* words) {
  if (flip) {
    std::ranges::for_each(flags, [](std::uint8_t& flag) { flag ^= 1U; });
  }
  flags.resize(round_up(std::ssize(flags), 8));
  static_assert(std::endian::native == std::endian::little);
  for (Index byte = 0; byte < std::ssize(flags) / 8; ++byte) {
    std::uint64_t eight = 0;
    std::memcpy(&eight, &flags[8 * byte], sizeof eight);
    // The product gathers the low bit of each of eight bytes in the top byte.
    words[byte / 8] |= (eight * 0x0102040810204080U) >> 56U << (8 * (byte % 8));
  }
}

} // namespace

DrawnLabels draw_labels(const Splits& splits, Index total, Index first, Index rows,
                        const Resamples& resamples, const Control& control) {
  Index units = 0;
  Index marked_units = 0;
  double distinct = 1;
  for (const auto [size, marked] : splits.strata) {
    require(marked >= 0 && marked <= size, "a stratum marks more units than it has");
    require(size >> 32 == 0 || size <= rows, "a stratum has more units than there are rows");
    units += size;
    marked_units += marked;
    distinct *= choose(size, marked);
  }
  const std::span<const Index> unit_of_row = splits.unit_of_row;
  require(resamples.count > 0, "there must be at least one resample");
  require(first >= 0 && first <= total && rows >= 0 && rows <= total - first,
          "the rows must lie within the total");
  require(unit_of_row.empty()
              ? units == total
              : std::ssize(unit_of_row) == total &&
                    std::ranges::all_of(unit_of_row, [&](Index u) { return u >= 0 && u < units; }),
          "the units do not cover the rows");
  const bool enumerated = distinct <= real(resamples.count);
  const Index count = enumerated ? static_cast<Index>(distinct) : resamples.count + 1;
  const Index words = Labels::words_for(rows);
  DrawnLabels labels{std::vector<std::uint64_t>(count * words), std::vector<Index>(count),
                     enumerated};
  std::vector<Index> rows_of_unit(unit_of_row.empty() ? 0 : units);
  for (const Index unit : unit_of_row) {
    ++rows_of_unit[unit];
  }

  const Run drawn = unit_of_row.empty() ? Run{first, rows} : Run{0, units};
  Job job(control);
  job.for_each(count, real(count) * real(drawn.size + rows), [&](Index b, int) {
    Flags flags{drawn.first, std::vector<std::uint8_t>(drawn.size)};
    mark(flags, splits, b, enumerated, resamples.seed);
    Index marked = marked_units;
    if (!unit_of_row.empty()) {
      marked = std::inner_product(rows_of_unit.begin(), rows_of_unit.end(), flags.values.begin(),
                                  Index{0});
      std::vector<std::uint8_t> of_rows(rows);
      std::ranges::transform(unit_of_row.subspan(first, rows), of_rows.begin(),
                             [&](Index unit) { return flags.values[unit]; });
      flags.values = std::move(of_rows);
    }
    labels.marked[b] = std::min(marked, total - marked);
    pack(std::move(flags.values), 2 * marked > total, &labels.bits[b * words]);
    job.poll();
  });
  return labels;
}

double Labels::sum_marked(Index labelling, std::span<const double> values) const {
  using V = simd::Vec<double>;
  constexpr Index kLanes = simd::kLanes<double>;
  simd::Bits<double> lane_bits{};
  for (Index lane = 0; lane < kLanes; ++lane) {
    lane_bits[lane] = std::uint64_t{1} << lane;
  }
  V sum{};
  Index first = 0;
  for (; first + 64 <= std::ssize(values); first += 64) {
    const auto word = simd::splat(bits_[labelling * words_ + first / 64]);
    std::array<V, 4> parts{};
    simd::unroll<64 / kLanes>([&](Index v) {
      const V some = simd::load(&values[first + v * kLanes]);
      parts[v % 4] += (word & (lane_bits << (v * kLanes))) == 0 ? V{} : some;
    });
    sum += (parts[0] + parts[1]) + (parts[2] + parts[3]);
  }
  double total = simd::sum(sum);
  for (; first < std::ssize(values); ++first) {
    total += is_marked(labelling, first) ? values[first] : 0;
  }
  return total;
}

} // namespace meanmap
