// What a permutation test may rearrange, and what it returns.
#pragma once

#include "meanmap/control.hpp"
#include "meanmap/sample.hpp"

#include <limits>

namespace meanmap {

/// Statistics tie if they differ by less than this fraction of a typical term of their sums.
constexpr double kTieRounding = 32 * std::numeric_limits<double>::epsilon();
/// They also tie within this fraction of the null distribution's range. That costs no power, and
/// absorbs the rounding that builds up in long sums.
constexpr double kTieRange = 1e-7;

/// A rounded value is at most so many steps from its centre, so that 36 of them add in 16 bits.
constexpr Index kRoundedSteps = 910;

/// The ways to split pooled rows in two. Units of rows change sides within their strata.
struct Splits {
  struct Stratum {
    Index units = 0;
    Index marked = 0; ///< the first so many were observed in the first sample
  };

  std::vector<Stratum> strata;
  std::span<const Index> unit_of_row; ///< units count through the strata; empty if rows are units
};

/// The ways to rearrange one variable against another. Units of rows swap within their classes,
/// row for row. Where the incoming unit is shorter, its last row is repeated: so a class may mix
/// sizes only if the variable is constant within units.
struct Shuffles {
  std::span<const Index> rows;         ///< every row, unit after unit
  std::span<const Index> unit_starts;  ///< in `rows`, and then its length
  std::span<const Index> class_starts; ///< among the units, and then their number
};

/// Random rearrangements, or every distinct one where there are no more than `count`.
struct Resamples {
  Index count = 999;
  std::uint64_t seed = 0;
};

struct Resampled {
  /// A row per kernel and a column per arrangement, the observed one first.
  std::vector<double> statistics;
  /// For each kernel, how far rounding alone may set two equal statistics apart.
  std::vector<double> rounding;
  bool enumerated = false;
};

/// How the splits fall on a run of the pooled rows. Labelling 0 is the observed one.
struct DrawnLabels {
  /// For each labelling, rows / 64 + 2 words with a bit for each row. The set bits mark the side
  /// that is smaller overall, which keeps sums accurate.
  std::vector<std::uint64_t> bits;
  std::vector<Index> marked; ///< for each labelling, among all the rows
  bool enumerated = false;
};

/// The labels of `rows` rows from `first` on, among `total`. Where rows are units, it draws no
/// others.
DrawnLabels draw_labels(const Splits& splits, Index total, Index first, Index rows,
                        const Resamples& resamples, const Control& control = {});

/// Where rows first, first + 1, ... go in a pseudo-random order of `total` rows. Each place follows
/// from the seed alone, so a block of rows can be shuffled without the others.
void shuffled_places(Index total, std::uint64_t seed, Index first, std::span<Index> out,
                     const Control& control = {});

} // namespace meanmap
