#include "meanmap/studentised.hpp"

#include "linalg/linalg.hpp"
#include "resampling/labels.hpp"
#include "resampling/permutations.hpp"

#include <cmath>

namespace meanmap {
namespace {

constexpr Index kBatchRows = 48; // of contrasts, in one matrix product

/// Turns each row of values, with an entry for each unit, into contrasts.
void to_contrasts(Out values, std::span<const Index> starts, std::span<const double> weights) {
  for (std::size_t s = 0; s + 1 < starts.size(); ++s) {
    const auto own = weights.subspan(starts[s], starts[s + 1] - starts[s]);
    const double total = sum(own);
    for (Index j = 0; j < values.rows; ++j) {
      double* row = &values(j, 0) + starts[s];
      const double mean = dot(own, row) / total;
      std::ranges::transform(own, std::span(row, own.size()), row,
                             [=](double weight, double value) { return weight * (value - mean); });
    }
  }
}

struct Statistic {
  double value = 0;
  double deviation = 0;
};

/// Of one arrangement, from its contrasts and their products with the features.
Statistic statistic_of(In contrasts, In sums, const UnevenUnits& units) {
  Matrix scaled(contrasts.rows, contrasts.cols);
  std::vector<double> squares(contrasts.cols);
  for (Index j = 0; j < contrasts.rows; ++j) {
    for (Index u = 0; u < contrasts.cols; ++u) {
      scaled(j, u) = contrasts(j, u) * units.variances[u];
      squares[u] += contrasts(j, u) * contrasts(j, u);
    }
  }
  Matrix covariance(contrasts.rows, contrasts.rows);
  add_product(covariance.view(), scaled.view(), contrasts.transposed());
  const auto norm = [](In m) {
    return dot({m.data, static_cast<std::size_t>(m.rows * m.cols)}, m.data);
  };
  const double all_pairs = norm(covariance.view());
  double pairs = all_pairs;
  for (Index u = 0; u < contrasts.cols; ++u) {
    pairs -= std::pow(squares[u] * units.variances[u], 2);
  }
  return {norm(sums) - dot(squares, units.norms.data()),
          pairs > 1e-9 * all_pairs ? std::sqrt(pairs) : 0};
}

/// write(b, out) gives the values of arrangement b: `width` rows, with an entry for each unit.
std::vector<double> resample(const UnevenUnits& units, std::span<const Index> starts, Index width,
                             Index count, const std::function<void(Index, Out)>& write,
                             const Control& control) {
  const Index n = starts.back();
  require(n > 0 && !units.features.empty() && std::ssize(units.features) % n == 0 &&
              std::ssize(units.weights) == n && std::ssize(units.variances) == n &&
              std::ssize(units.norms) == n,
          "the features, weights, variances and norms must have a row for each unit");
  const Index rank = std::ssize(units.features) / n;
  const In features{units.features.data(), n, rank, rank};
  const Index batch = ceil_div(kBatchRows, width);
  std::vector<Statistic> statistics(count);
  Job job(control, real(count));
  job.for_each(ceil_div(count, batch), 0.05 * real(count * n) * real(width * (rank + 100)),
               [&](Index piece, int) {
                 const Index taken = std::min(batch, count - piece * batch);
                 Matrix contrasts(taken * width, n);
                 for (Index b = 0; b < taken; ++b) {
                   write(piece * batch + b, contrasts.view().middle_rows(b * width, width));
                 }
                 to_contrasts(contrasts.view(), starts, units.weights);
                 Matrix sums(taken * width, rank);
                 add_product(sums.view(), contrasts.view(), features);
                 for (Index b = 0; b < taken; ++b) {
                   statistics[piece * batch + b] =
                       statistic_of(contrasts.view().middle_rows(b * width, width),
                                    sums.view().middle_rows(b * width, width), units);
                 }
                 job.advance(real(taken));
               });
  std::vector<double> values(count);
  std::ranges::transform(statistics, values.begin(), [&](const Statistic& own) {
    return own.deviation > 0 ? own.value * (statistics[0].deviation / own.deviation) : 0;
  });
  return values;
}

} // namespace

Resampled studentised_splits(const UnevenUnits& units, const Splits& splits,
                             const Resamples& resamples, const Control& control) {
  const Index n = std::ssize(units.weights);
  require(splits.unit_of_row.empty(), "the units must be the rows of the splits");
  const DrawnLabels drawn = draw_labels(splits, n, 0, n, resamples, control);
  const Labels labels(drawn.bits, drawn.marked, n);
  std::vector<Index> starts{0};
  for (const Splits::Stratum& stratum : splits.strata) {
    starts.push_back(starts.back() + stratum.units);
  }
  const auto write = [&](Index b, Out out) {
    for (Index u = 0; u < n; ++u) {
      out(0, u) = static_cast<double>(labels.is_marked(b, u));
    }
  };
  return {resample(units, starts, 1, labels.count(), write, control), {}, drawn.enumerated};
}

Resampled studentised_shuffles(const UnevenUnits& units, std::span<const double> y,
                               const Shuffles& shuffles, const Resamples& resamples,
                               const Control& control) {
  const Permutations permutations(shuffles, resamples);
  const Index n = permutations.rows();
  require(n > 0 && shuffles.class_starts.back() == n && !y.empty() && std::ssize(y) % n == 0,
          "each unit must be one row of the shuffles, and of y");
  const Index width = std::ssize(y) / n;
  const auto write = [&](Index b, Out out) {
    const std::vector<Index> sources = permutations[b];
    for (Index u = 0; u < n; ++u) {
      for (Index j = 0; j < width; ++j) {
        out(j, u) = y[sources[u] * width + j];
      }
    }
  };
  return {resample(units, shuffles.class_starts, width, permutations.count(), write, control),
          {},
          permutations.enumerated()};
}

} // namespace meanmap
