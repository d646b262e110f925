// Scores of rows, summed over bins.
#include "meanmap/scores.hpp"
#include "runtime/job.hpp"
#include "runtime/shapes.hpp"

#include <array>

namespace meanmap {
namespace {

constexpr Index kBatch = 64; // rows

/// A row's values, and the sums of its bin.
struct Entry {
  const double* values;
  double* sums;
};

/// Calls add_batch(entries) for all rows. A worker takes whole bins, so each is summed in the order
/// of its rows.
template <class AddBatch>
void add_rows(std::span<const double> values, Index columns, std::span<const Index> bin_of_row,
              std::span<double> out, Index width, const Control& control, AddBatch add_batch) {
  const Index rows = std::ssize(bin_of_row);
  require(has_shape(values, rows, columns), "there must be a bin for each row");
  require(width > 0 && std::ssize(out) % width == 0, "each bin needs room for every score");
  if (rows == 0) {
    return;
  }
  const Index least = std::max<Index>(std::ranges::min(bin_of_row), 0);
  const Index bins =
      std::min(std::ranges::max(bin_of_row), std::ssize(out) / width - 1) + 1 - least;
  Job job(control);
  const Index pieces = bins > 0 ? job.threads() : 0;
  job.for_each(pieces, 2 * real(rows) * real(width), [&](Index piece, int) {
    const Index first = least + bins * piece / pieces;
    const Index end = least + bins * (piece + 1) / pieces;
    std::vector<Entry> batch;
    for (Index i = 0; i < rows; ++i) {
      if (const Index bin = bin_of_row[i]; bin >= first && bin < end) {
        batch.push_back({&values[i * columns], &out[bin * width]});
      }
      if (std::ssize(batch) == kBatch || i == rows - 1) {
        add_batch(batch);
        batch.clear();
        job.poll();
      }
    }
  });
}

/// Adds the curves of column j. The rows search the knots in step, so that their loads overlap.
void add_column(std::span<const Entry> batch, Index j, std::span<const double> knots,
                const double* heights, Index each) {
  const Index rows = std::ssize(batch);
  std::array<double, kBatch> values;
  std::array<Index, kBatch> places;
  for (Index i = 0; i < rows; ++i) {
    values[i] = batch[i].values[j];
    places[i] = 0;
  }
  for (Index count = std::ssize(knots) - 1; count > 1; count -= count / 2) {
    for (Index i = 0; i < rows; ++i) {
      places[i] += (count / 2) & -static_cast<Index>(knots[places[i] + count / 2] <= values[i]);
    }
  }
  for (Index i = 0; i < rows; ++i) {
    const double span = knots[places[i] + 1] - knots[places[i]];
    const double way = std::min(std::max(values[i] - knots[places[i]], 0.0), span);
    const double share = way / std::max(span, std::numeric_limits<double>::min());
    const double* low = heights + places[i] * each;
    for (Index c = 0; c < each; ++c) {
      batch[i].sums[j * each + c] += low[c] + share * (low[each + c] - low[c]);
    }
  }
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
  add_rows(values, columns, bin_of_row, out, columns * each, control, [&](const auto& batch) {
    for (Index j = 0; j < columns; ++j) {
      add_column(batch, j, curves.knots.subspan(j * count, count),
                 &curves.heights[j * count * each], each);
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
  add_rows(values, pairs.columns, bin_of_row, out, count, control, [&](const auto& batch) {
    for (const auto [row, sums] : batch) {
      for (Index p = 0; p < count; ++p) {
        const double u = row[pairs.first[p]];
        const double v = row[pairs.second[p]];
        const double rho = pairs.correlations[p];
        sums[p] += (u - rho * v) * (v - rho * u);
      }
    }
  });
}

} // namespace meanmap
