// Scores of rows, summed over bins.
#include "meanmap/scores.hpp"
#include "runtime/job.hpp"
#include "runtime/shapes.hpp"

namespace meanmap {
namespace {

/// Calls add_row(values, sums) for each row and its bin. A worker takes whole bins, so each is
/// summed in the order of its rows.
template <class AddRow>
void add_rows(std::span<const double> values, Index columns, std::span<const Index> bin_of_row,
              std::span<double> out, Index width, const Control& control, AddRow add_row) {
  const Index rows = std::ssize(bin_of_row);
  require(has_shape(values, rows, columns), "there must be a bin for each row");
  require(width > 0 && std::ssize(out) % width == 0, "each bin needs room for every score");
  const Index bins = std::ssize(out) / width;
  Job job(control);
  const Index pieces = job.threads();
  job.for_each(pieces, 2 * real(rows) * real(width), [&](Index piece, int) {
    const Index first = bins * piece / pieces;
    const Index end = bins * (piece + 1) / pieces;
    for (Index i = 0; i < rows; ++i) {
      if (const Index bin = bin_of_row[i]; bin >= first && bin < end) {
        add_row(&values[i * columns], &out[bin * width]);
      }
      if (i % 4096 == 0) {
        job.poll();
      }
    }
  });
}

/// The last of `count` knots that is not above the value, or else the first. It does not branch.
Index locate(const double* knots, Index count, double value) {
  Index at = 0;
  for (; count > 1; count -= count / 2) {
    at += (count / 2) & -static_cast<Index>(knots[at + count / 2] <= value);
  }
  return at;
}

} // namespace

void add_curve_sums(const Curves& curves, std::span<const double> values,
                    std::span<const Index> bin_of_row, std::span<double> out,
                    const Control& control) {
  const Index columns = curves.columns;
  require(columns > 0 && std::ssize(curves.knots) % columns == 0 &&
              std::ssize(curves.knots) >= 2 * columns &&
              curves.heights.size() % curves.knots.size() == 0,
          "each column needs two knots or more, and heights at each");
  const Index count = std::ssize(curves.knots) / columns;
  const Index each = std::ssize(curves.heights) / std::ssize(curves.knots);
  add_rows(values, columns, bin_of_row, out, columns * each, control,
           [&](const double* row, double* __restrict sums) {
             for (Index j = 0; j < columns; ++j, sums += each) {
               const double* knots = &curves.knots[j * count];
               const Index at = locate(knots, count - 1, row[j]);
               const double span = knots[at + 1] - knots[at];
               const double way = span > 0 ? std::clamp((row[j] - knots[at]) / span, 0.0, 1.0) : 0;
               const double* low = &curves.heights[(j * count + at) * each];
               for (Index c = 0; c < each; ++c) {
                 sums[c] += low[c] + way * (low[each + c] - low[c]);
               }
             }
           });
}

void add_pair_sums(const ColumnPairs& pairs, std::span<const double> values,
                   std::span<const Index> bin_of_row, std::span<double> out,
                   const Control& control) {
  const auto fit = [&](std::span<const Index> columns) {
    return columns.size() == pairs.correlations.size() &&
           std::ranges::all_of(columns, [&](Index j) { return j >= 0 && j < pairs.columns; });
  };
  require(fit(pairs.first) && fit(pairs.second), "each pair needs two columns and a correlation");
  const Index count = std::ssize(pairs.correlations);
  add_rows(values, pairs.columns, bin_of_row, out, count, control,
           [&](const double* row, double* __restrict sums) {
             for (Index p = 0; p < count; ++p) {
               const double u = row[pairs.first[p]];
               const double v = row[pairs.second[p]];
               const double rho = pairs.correlations[p];
               sums[p] += (u - rho * v) * (v - rho * u);
             }
           });
}

} // namespace meanmap
