#include "resampling/labels.hpp"

#include "runtime/random.hpp"

#include <bit>
#include <cmath>
#include <cstring>

namespace meanmap {
namespace {

using Flags = std::span<std::uint8_t>;

/// n choose k, or some number above 10^15 if it is.
double choose(Index n, Index k) {
  double ways = k <= n ? 1 : 0;
  for (Index i = 1; i <= std::min(k, n - k) && ways < 1e15; ++i) {
    ways = std::round(ways * real(n + 1 - i) / real(i));
  }
  return ways;
}

/// Marks the subset of number `rank` in lexicographic order. Number 0 is the first `marked`.
void mark_enumerated(Flags flags, Index marked, double rank) {
  for (Index i = 0; marked > 0; ++i) {
    const double with_this = rank > 0 ? choose(std::ssize(flags) - i - 1, marked - 1) : 1;
    if (rank < with_this) {
      flags[i] = 1;
      --marked;
    } else {
      rank -= with_this;
    }
  }
}

/// Marks a uniformly random subset. Each half draws from its own stream once it knows its share,
/// so a block's labels follow from the seed and one path down this tree.
void mark_random(Flags flags, Index marked, Random random) {
  const Index size = std::ssize(flags);
  if (size > 4096) {
    const Index left = random.hypergeometric(size, marked, size / 2);
    mark_random(flags.first(size / 2), left, random.branch(0));
    mark_random(flags.subspan(size / 2), marked - left, random.branch(1));
    return;
  }
  for (Index last = size - marked; last < size; ++last) { // Floyd's algorithm
    const Index pick = random.below(last + 1);
    flags[last] = flags[pick];
    flags[pick] = 1;
  }
}

} // namespace

Labels::Labels(const Splits& splits, Index rows, const Resamples& resamples, Job& job)
    : rows_(rows), words_(rows / 64 + 2) {
  Index units = 0;
  double distinct = 1;
  for (const auto [size, marked] : splits.strata) {
    require(marked >= 0 && marked <= size, "a stratum marks more units than it has");
    require(size >> 32 == 0 || size <= rows, "a stratum has more units than there are rows");
    units += size;
    distinct *= choose(size, marked);
  }
  require(resamples.count > 0, "there must be at least one resample");
  require(splits.unit_of_row.empty()
              ? units == rows
              : std::ssize(splits.unit_of_row) == rows &&
                    std::ranges::all_of(splits.unit_of_row,
                                        [&](Index u) { return u >= 0 && u < units; }),
          "the units do not cover the rows");
  enumerated_ = distinct <= real(resamples.count);
  count_ = enumerated_ ? static_cast<Index>(distinct) : resamples.count + 1;
  bits_.resize(count_ * words_);
  marked_.resize(count_);

  constexpr Index kPiece = 8;
  job.for_each(ceil_div(count_, kPiece), real(count_) * real(rows), [&](Index piece, int) {
    for (Index b = piece * kPiece; b < std::min(count_, (piece + 1) * kPiece); ++b) {
      std::vector<std::uint8_t> flags(units);
      Index first = 0;
      double rank = real(b);
      for (const auto [size, marked] : splits.strata) {
        const Flags stratum = Flags(flags).subspan(first, size);
        if (enumerated_ || b == 0) {
          const double ways = choose(size, marked);
          mark_enumerated(stratum, marked, std::fmod(rank, ways));
          rank = std::floor(rank / ways);
        } else {
          mark_random(stratum, marked, Random(resamples.seed).branch(b).branch(first));
        }
        first += size;
      }
      pack(b, flags, splits.unit_of_row);
    }
  });
}

double Labels::sum_marked(Index labelling, const double* values) const {
  double total = 0;
  for (Index w = 0; w < words_; ++w) {
    double part = 0;
    for (std::uint64_t word = bits_[labelling * words_ + w]; word != 0; word &= word - 1) {
      part += values[64 * w + std::countr_zero(word)];
    }
    total += part;
  }
  return total;
}

void Labels::pack(Index labelling, std::span<const std::uint8_t> units,
                  std::span<const Index> unit_of_row) {
  std::vector<std::uint8_t> flags(64 * words_);
  if (unit_of_row.empty()) {
    std::ranges::copy(units, flags.begin());
  } else {
    std::ranges::transform(unit_of_row, flags.begin(), [&](Index unit) { return units[unit]; });
  }
  const Index marked = std::ranges::count(flags, 1);
  if (2 * marked > rows_) {
    std::for_each_n(flags.begin(), rows_, [](std::uint8_t& flag) { flag ^= 1U; });
  }
  marked_[labelling] = std::min(marked, rows_ - marked);

  static_assert(std::endian::native == std::endian::little);
  for (Index byte = 0; byte < 8 * words_; ++byte) {
    std::uint64_t eight = 0;
    std::memcpy(&eight, &flags[8 * byte], sizeof eight);
    // The product gathers the low bit of each of eight bytes in the top byte.
    bits_[labelling * words_ + byte / 8] |=
        (eight * 0x0102040810204080U) >> 56U << (8 * (byte % 8));
  }
}

} // namespace meanmap
