// On one column, both -r and exp(-r) are a constant less a function g with
// g(r + s) = g(r) decay(s) + g(s), where the decay is 1 or exp(-s). So among sorted values, the sum
// of g from a row to all earlier ones follows from the last row's. No term is negative.
#include "mmd/sorted.hpp"

#include "mmd/unbiased.hpp"
#include "resampling/labels.hpp"
#include "tiles/plan.hpp"

namespace meanmap {
namespace {

using Kind = Metric::Kind;

bool is_energy(const Kernel& kernel) {
  return kernel.profile == "energy" && kernel.parameters == std::vector{1.0};
}

/// A value, and its row among the pooled ones.
using Entry = std::pair<double, Index>;

/// The samples' rows, one after another, in the order of the kernel's column.
std::vector<Entry> sorted_entries(const Kernel& kernel, std::vector<const Sample*> samples) {
  std::vector<Entry> entries;
  for (const Sample* sample : samples) {
    const Rows rows = Rows::all(*sample);
    std::vector<double> values(rows.count);
    read(rows.table<Dense>(kernel.metric.table), rows, kernel.metric.columns, values.data(), 1);
    for (const double value : values) {
      require(std::isfinite(value), "a sample holds NaN or infinity");
      entries.emplace_back(value, std::ssize(entries));
    }
  }
  std::ranges::sort(entries);
  return entries;
}

/// From one sorted row to the next.
struct Step {
  double decay;
  double growth; ///< g of the gap
};

std::vector<Step> steps_between(const Kernel& kernel, std::span<const Entry> entries) {
  const double bandwidth = kernel.bandwidths.empty() ? 1 : kernel.bandwidths[0];
  const bool energy = is_energy(kernel);
  std::vector<Step> steps{{1, 0}};
  for (std::size_t i = 1; i < entries.size(); ++i) {
    const double gap = (entries[i].first - entries[i - 1].first) / bandwidth;
    const double growth = energy ? gap : -std::expm1(-gap);
    steps.push_back({energy ? 1 : 1 - growth, growth});
  }
  return steps;
}

/// Σ w_j g(x_i - x_j) over the rows j so far, where i is the latest. V may be a vector.
template <class V> struct Running {
  V sum{};
  V mass{};

  V advance(Step step, V weight) {
    sum = sum * step.decay + mass * step.growth;
    mass += weight;
    return sum;
  }
};

/// Σ_j g(|x_i - x_j|) for each sorted row i.
std::vector<double> row_sums(std::span<const Step> steps) {
  const Index n = std::ssize(steps);
  std::vector<double> sums(n);
  Running<double> up;
  Running<double> down;
  for (Index i = 0; i < n; ++i) {
    sums[i] += up.advance(steps[i], 1);
    sums[n - 1 - i] += down.advance(steps[(n - i) % n], 1);
  }
  return sums;
}

constexpr Index kLanes = simd::kLanes<double>;
constexpr Index kChains = 2;
constexpr Index kTogether = kChains * kLanes;

/// The statistics under g of kTogether labellings from `first`, of which the last may repeat.
std::array<double, kTogether> scan(std::span<const Step> steps, std::span<const double> rows,
                                   double all, const Labels& labels, Index first) {
  using V = simd::Vec<double>;
  const Index n = std::ssize(steps);
  const auto labelling = [&](Index i) { return std::min(first + i, labels.count() - 1); };
  std::array<Running<V>, kChains> running{};
  std::array<V, kChains> within{};
  std::array<V, kChains> touching{};
  for (Index start = 0; start < n; start += 64) {
    std::array<simd::Bits<double>, kChains> windows{};
    for (Index i = 0; i < kTogether; ++i) {
      windows[i / kLanes][i % kLanes] = labels.window(labelling(i), start);
    }
    std::array<V, kChains> pairs{};
    std::array<V, kChains> marked_rows{};
    for (Index i = start; i < std::min(n, start + 64); ++i) {
      simd::unroll<kChains>([&](Index c) {
        const V flag = std::bit_cast<V>(-(windows[c] & 1U) & std::bit_cast<std::uint64_t>(1.0));
        windows[c] >>= 1U;
        pairs[c] += flag * running[c].advance(steps[i], flag);
        marked_rows[c] += flag * rows[i];
      });
    }
    simd::unroll<kChains>([&](Index c) {
      within[c] += pairs[c];
      touching[c] += marked_rows[c];
    });
  }
  std::array<double, kTogether> statistics{};
  for (Index i = 0; i < kTogether; ++i) {
    statistics[i] = unbiased_mmd2(within[i / kLanes][i % kLanes], touching[i / kLanes][i % kLanes],
                                  all, labels.marked(labelling(i)), n);
  }
  return statistics;
}

} // namespace

bool is_sortable(const Kernel& kernel, const Sample& rows) {
  const Metric& metric = kernel.metric;
  const bool fits = metric.kind == Kind::manhattan
                        ? kernel.profile == "decay"
                        : metric.kind == Kind::squared_euclidean &&
                              (is_energy(kernel) || (kernel.profile == "matern" &&
                                                     kernel.parameters == std::vector{0.5}));
  if (kernel.form != Kernel::Form::leaf || !fits || metric.period != 0) {
    return false;
  }
  const Plan<double> checked({&kernel, 1}, rows, rows);
  return !checked.sparse && checked.depth == 1;
}

double sorted_mmd2(const Kernel& kernel, const Sample& x, const Sample& y,
                   const MmdOptions& options) {
  const std::vector<Entry> entries = sorted_entries(kernel, {&x, &y});
  const std::vector<Step> steps = steps_between(kernel, entries);
  const std::array weights{options.x_weights, options.y_weights};
  std::array<Running<long double>, 2> running{};
  std::array<std::array<long double, 2>, 2> sums{}; // by the sides of the later and earlier row
  for (std::size_t i = 0; i < entries.size(); ++i) {
    const Index side = entries[i].second < x.rows() ? 0 : 1;
    const double weight =
        weights[side].empty() ? 1 : weights[side][entries[i].second - side * x.rows()];
    for (const Index other : {0, 1}) {
      sums[side][other] += weight * running[other].advance(steps[i], other == side ? weight : 0);
    }
  }
  const Mass a = mass_of(x.rows(), weights[0]);
  const Mass b = mass_of(y.rows(), weights[1]);
  const bool biased = options.estimator == MmdOptions::Estimator::biased;
  const auto pairs = [&](const Mass& own) {
    return biased ? own.weight * own.weight / 2 : own.pairs;
  };
  require(pairs(a) > 0 && pairs(b) > 0, "the estimator needs two rows on each side");
  return kernel.weight * static_cast<double>(2 * (sums[0][1] + sums[1][0]) / (a.weight * b.weight) -
                                             sums[0][0] / pairs(a) - sums[1][1] / pairs(b));
}

Resampled sorted_permutations(std::span<const Kernel> kernels, const Sample& pooled,
                              const Splits& splits, const Resamples& resamples,
                              const Control& control) {
  const Index n = pooled.rows();
  require(!kernels.empty(), "there must be a kernel");
  require(splits.unit_of_row.empty() || std::ssize(splits.unit_of_row) == n,
          "the units do not cover the rows");
  Job job(control, real(std::ssize(kernels)));
  const Control inner{control.threads, [&](double) { job.poll(); }};
  Resampled result;
  for (const Kernel& kernel : kernels) {
    const std::vector<Entry> entries = sorted_entries(kernel, {&pooled});
    const std::vector<Step> steps = steps_between(kernel, entries);
    const std::vector<double> rows = row_sums(steps);
    const double all = sum(rows);
    std::vector<Index> units(n);
    std::ranges::transform(entries, units.begin(), [&](const Entry& entry) {
      return splits.unit_of_row.empty() ? entry.second : splits.unit_of_row[entry.second];
    });
    const DrawnLabels drawn = draw_labels({splits.strata, units}, n, 0, n, resamples, inner);
    const Labels labels(drawn.bits, drawn.marked, n);
    labels.require_marked(2);

    const Index count = labels.count();
    result.statistics.resize(result.statistics.size() + count);
    const auto out = std::span(result.statistics).last(count);
    job.for_each(ceil_div(count, kTogether), real(count) * real(n), [&](Index piece, int) {
      const Index first = piece * kTogether;
      const std::array statistics = scan(steps, rows, all, labels, first);
      for (Index b = first; b < std::min(count, first + kTogether); ++b) {
        out[b] = 0 - kernel.weight * statistics[b - first];
      }
    });
    result.rounding.push_back(kTieRounding * std::sqrt(real(n)) * kernel.weight * all /
                              real(n * n));
    result.enumerated = drawn.enumerated;
    job.advance(1);
  }
  return result;
}

} // namespace meanmap
