// Every score is bounded, so that a bootstrap of the reference knows the tails of their averages.
#include "linalg/linalg.hpp"
#include "meanmap/monitoring.hpp"
#include "runtime/job.hpp"
#include "runtime/shapes.hpp"

#include <cmath>
#include <numeric>

namespace meanmap {
namespace {

constexpr Index kRows = 128;
constexpr double kFarthestValue = 8; // spreads
constexpr double kFarthestPlace = 3;

/// out = [in, 1] map.
void apply_affine(std::span<const double> map, In in, Out out) {
  for (Index i = 0; i < out.rows; ++i) {
    std::ranges::copy(map.last(out.cols), &out(i, 0));
  }
  if (in.cols > 0 && out.cols > 0) {
    add_product(out, in, {map.data(), in.cols, out.cols, out.cols});
  }
}

void cap_norm(std::span<double> row, double cap) {
  const double squares = std::transform_reduce(row.begin(), row.end(), row.begin(), 0.0);
  if (squares > cap * cap) {
    const double factor = cap / std::sqrt(squares);
    for (double& score : row) {
      score *= factor;
    }
  }
}

/// Standardises the values, with 0 for NaN, and raises the flags.
Matrix standardise(const Scoring& scoring, In values, Out flags) {
  Matrix standardised(values.rows, values.cols);
  for (Index i = 0; i < values.rows; ++i) {
    std::fill_n(&flags(i, 0), flags.cols, 0.0);
    for (Index j = 0; j < values.cols; ++j) {
      if (std::isnan(values(i, j))) {
        flags(i, scoring.flags[j]) = 1;
      } else {
        standardised(i, j) = std::clamp((values(i, j) - scoring.centres[j]) * scoring.scales[j],
                                        -kFarthestValue, kFarthestValue);
      }
    }
  }
  return standardised;
}

} // namespace

void score_rows(const Scoring& scoring, Index rows, std::span<const double> similarities,
                std::span<const double> values, std::span<double> out, const Control& control) {
  const Index columns = std::ssize(scoring.centres);
  const Index width = std::ssize(scoring.gains);
  require(rows > 0 && has_shape(values, rows, columns) && has_shape(out, rows, width) &&
              std::ssize(similarities) % rows == 0 && std::ssize(scoring.scales) == columns &&
              std::ssize(scoring.flags) == columns,
          "each row needs its similarities, a value in each column and room for its scores");
  const Index pivots = std::ssize(similarities) / rows;
  const Index smooth = std::ssize(scoring.whitening) / (pivots + 1);
  const Index directions = std::ssize(scoring.directions) / (columns + 1);
  const Index flags = width - smooth - 2 * directions;
  require(has_shape(scoring.whitening, pivots + 1, smooth) &&
              has_shape(scoring.directions, columns + 1, directions) && flags > 0 &&
              std::ranges::all_of(scoring.flags, [&](Index f) { return f >= 0 && f < flags; }),
          "the parts of the scoring must fit together");

  const double products = real(pivots * smooth + columns * directions);
  Job(control).for_each(
      ceil_div(rows, kRows), real(rows) * (0.1 * products + 2 * real(width)),
      [&](Index piece, int) {
        const Index first = piece * kRows;
        const Index count = std::min(kRows, rows - first);
        const Out scores{&out[first * width], count, width, width};
        const Matrix standardised =
            standardise(scoring, {values.data() + first * columns, count, columns, columns},
                        scores.middle_cols(width - flags, flags));
        apply_affine(scoring.whitening,
                     {similarities.data() + first * pivots, count, pivots, pivots},
                     scores.middle_cols(0, smooth));
        apply_affine(scoring.directions, standardised.view(),
                     scores.middle_cols(smooth, directions));
        for (Index i = 0; i < count; ++i) {
          const std::span row(&scores(i, 0), width);
          cap_norm(row.first(smooth), scoring.cap);
          for (Index j = smooth; j < smooth + directions; ++j) {
            row[j] = std::min(std::max(row[j], -kFarthestPlace), kFarthestPlace);
            row[j + directions] = row[j] * row[j];
          }
          std::ranges::transform(row, scoring.gains, row.begin(), std::multiplies{});
        }
      });
}

} // namespace meanmap
