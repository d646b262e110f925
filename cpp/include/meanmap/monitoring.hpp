// Control charts on the scores of a stream's rows, and scans for change points.
// Matrices are row-major.
#pragma once

#include "meanmap/control.hpp"
#include "meanmap/resampling.hpp"

namespace meanmap {

/// For each value, how many of its column's `cuts` lie below it. NaN gets the number of cuts plus
/// one. `cuts` is columns × cuts.
void find_cells(std::span<const double> cuts, Index columns, std::span<const double> values,
                std::span<Index> out, const Control& control = {});

/// From a row's kernel values and its columns to bounded scores. The last row of each matrix is
/// its intercept.
struct Scoring {
  std::span<const double> whitening;  ///< (pivots + 1) × kernel scores
  double cap = 1;                     ///< on the norm of the kernel scores
  std::span<const double> centres;    ///< of each column
  std::span<const double> scales;     ///< what each column is multiplied by
  std::span<const double> directions; ///< (columns + 1) × directions
  std::span<const Index> flags;       ///< for each column, the flag that its NaN raises
  std::span<const double> gains;      ///< a last factor for each score
};

/// Writes each row's kernel scores, its clipped place in each direction, the squares of those, and
/// its flags.
void score_rows(const Scoring& scoring, Index rows, std::span<const double> similarities,
                std::span<const double> values, std::span<double> out, const Control& control = {});

/// A chart for each decay and each block of scores: a norm of the scores' exponentially weighted
/// moving average (EWMA).
struct Charts {
  std::span<const Index> widths;
  /// For each block, 2 for Σ m² or 8 for Σ m⁸, which follows the largest score.
  std::span<const Index> powers;
  std::span<const double> decays;
  std::span<const double> centre; ///< of each score, under the null
};

struct Signal {
  Index row = -1; ///< -1 if no chart signalled
  Index chart = -1;
};

/// Updates `means`, which is decays × scores, up to the first row at which a chart passes its
/// threshold. There they restart from zero. Charts are numbered by decay, and then by block.
Signal watch(const Charts& charts, std::span<const double> thresholds,
             std::span<const double> scores, std::span<double> means, const Control& control = {});

struct Streams {
  Index count = 0;
  Index ticks = 0;
  Index rows_a_tick = 0;
  std::uint64_t seed = 0;
};

/// Streams × ticks × charts: each chart's running maximum, on bootstrap streams of the rows of
/// `scores`. Each stream is centred on a bootstrap mean of its own, in place of `charts.centre`.
std::vector<double> simulate_charts(const Charts& charts, std::span<const double> scores,
                                    const Streams& streams, const Control& control = {});

struct Scan {
  /// Scales × arrangements, the observed one first: the largest l r / (l + r) ‖ā - b̄‖², between
  /// the l and r rows on the two sides of a place. At scale s these are 2^s, or all there are.
  std::vector<double> largest;
  /// For each scale, the place of the observed one.
  std::vector<Index> places;
};

/// A multiscale moving-sum (MOSUM) scan of centred features, in float32, and of their permutations.
Scan scan_changes(std::span<const double> features, Index rows, const Resamples& resamples,
                  const Control& control = {});

} // namespace meanmap
