#include "cumulants/products.hpp"
#include "runtime/shapes.hpp"
#include "tiles/plan.hpp"

#include <cmath>

namespace meanmap {
namespace {

/// A deviation below this share of ‖Σ φ ψᵀ‖²'s mean is rounding.
constexpr double kLeastDeviation = 1e-6;

In checked_rows(std::span<const double> values, Index rows) {
  const Index width = std::ssize(values) / rows;
  require(width > 0 && has_shape(values, rows, width), "there must be features for each row");
  return {values.data(), rows, width, width};
}

/// The target, described once. Scaling a stratum's ψ down and its φ up leaves T as it is, so each
/// stratum's ψ is given a unit variance, and x carries all their differences in scale.
class Pairing {
public:
  Pairing(const Target& target, Job& job)
      : job_(job), strata_(target.stratum_of_row),
        atoms_(atoms_of_features(checked_rows(target.features, strata_.rows()), strata_)),
        classes_(atoms_, strata_), discounts_(atoms_.size()), scales_(strata_.count()),
        order_(strata_.rows()), log_factorials_(strata_.rows() + 1) {
    require(target.discounts.empty() || has_shape(target.discounts, strata_.rows(), 1),
            "there must be a discount for each row");
    for (Index i = 0; i < std::ssize(target.discounts); ++i) {
      discounts_[atoms_.of_row[i]] = target.discounts[i];
    }
    std::iota(order_.begin(), order_.end(), 0);
    std::ranges::stable_sort(order_, {}, [&](Index row) { return atoms_.of_row[row]; });
    for (Index k = 2; k <= strata_.rows(); ++k) {
      log_factorials_[k] = log_factorials_[k - 1] + std::log(real(k));
    }

    job.poll();
    Atoms scaled = atoms_;
    std::vector<double> discounts = discounts_;
    for (Index s = 0; s < strata_.count(); ++s) {
      scales_[s] = std::sqrt(atoms_.trace(s) / freedom_in(s));
      const double factor = scales_[s] > 0 ? 1 / scales_[s] : 0;
      scaled.scale(s, factor);
      for (const Index b : atoms_.in(s)) {
        discounts[b] *= factor * factor;
      }
    }
    side_ = Side::of_target(scaled, discounts, strata_, classes_, job);
  }

  [[nodiscard]] const Strata& strata() const { return strata_; }

  [[nodiscard]] PermutationLaw law_with(Atoms x) const {
    job_.poll();
    const auto [observed, log_chance] = observe(x);
    job_.poll();
    std::vector<double> parts(strata_.count()); // of the mean of ‖Σ φ ψᵀ‖²
    double discount = 0;
    for (Index s = 0; s < strata_.count(); ++s) {
      const double trace = x.trace(s);
      parts[s] = trace * scales_[s] * scales_[s];
      for (const Index b : atoms_.in(s)) {
        discount += trace * discounts_[b] * atoms_.counts[b] / real(strata_.sizes[s]);
      }
    }
    const double unit = sum(parts);
    PermutationLaw law;
    if (std::isnormal(unit)) {
      double freedom = 0;
      for (Index s = 0; s < strata_.count(); ++s) {
        x.scale(s, scales_[s] / std::sqrt(unit));
        freedom += scales_[s] > 0 ? freedom_in(s) : 0;
      }
      law = shape_of(Side::of_x(x, strata_, classes_, job_), side_, strata_, classes_, freedom);
      law.deviation *= law.deviation > kLeastDeviation ? unit : 0;
    }
    law.observed = observed;
    law.mean = unit - discount;
    law.log_chance = log_chance;
    return law;
  }

private:
  [[nodiscard]] double freedom_in(Index s) const {
    return std::max(real(strata_.sizes[s] - 1), 1.0);
  }

  [[nodiscard]] double log_factorials(const auto& counts) const {
    return std::accumulate(counts.begin(), counts.end(), 0.0, [&](double total, auto count) {
      return total + log_factorials_[static_cast<Index>(count)];
    });
  }

  /// T, and the log of the hypergeometric chance of the table of atoms against atoms.
  [[nodiscard]] std::pair<double, double> observe(const Atoms& x) const {
    Matrix partners(x.size(), atoms_.width()); // Σ ψ over each atom's rows
    std::vector<double> discounts(x.size());
    std::vector<Index> cells(x.size());
    double log_chance =
        log_factorials(x.counts) + log_factorials(atoms_.counts) - log_factorials(strata_.sizes);
    for (Index b = 0, first = 0; b < atoms_.size(); ++b) {
      const auto rows = std::span(order_).subspan(first, static_cast<Index>(atoms_.counts[b]));
      first += std::ssize(rows);
      for (const Index row : rows) {
        ++cells[x.of_row[row]];
      }
      for (const Index row : rows) {
        if (const Index a = x.of_row[row]; cells[a] > 0) {
          const Index count = std::exchange(cells[a], 0);
          log_chance -= log_factorials_[count];
          discounts[a] += real(count) * discounts_[b];
          for (Index k = 0; k < atoms_.width(); ++k) {
            partners(a, k) += real(count) * atoms_[b][k];
          }
        }
      }
    }
    Matrix z(x.width(), atoms_.width());
    add_product(z.view(), x.features.view().transposed(), partners.view());
    double observed = dot(std::span(&z(0, 0), x.width() * atoms_.width()), &z(0, 0));
    for (Index a = 0; a < x.size(); ++a) {
      observed -= discounts[a] * x.squared_norm(a);
    }
    return {observed, std::min(log_chance, 0.0)};
  }

  Job& job_;
  Strata strata_;
  Atoms atoms_;
  Classes classes_;
  std::vector<double> discounts_; ///< by atom
  std::vector<double> scales_;    ///< by stratum
  std::vector<Index> order_;      ///< the rows, atom after atom
  std::vector<double> log_factorials_;
  Side side_;
};

template <class MakeAtoms>
std::vector<PermutationLaw> laws_of(Index count, const Target& target, const Control& control,
                                    MakeAtoms make_atoms) {
  Job job(control, real(count));
  const Pairing pairing(target, job);
  std::vector<PermutationLaw> laws(count);
  job.for_each(count, 1e5 * real(count), [&](Index k, int) {
    laws[k] = pairing.law_with(make_atoms(k, pairing.strata()));
    job.advance(1);
  });
  return laws;
}

} // namespace

std::vector<PermutationLaw> feature_laws(std::span<const double> x, std::span<const Index> widths,
                                         const Target& target, const Control& control) {
  const Index rows = std::ssize(target.stratum_of_row);
  const In all{x.data(), rows, total_width(widths), total_width(widths)};
  require(has_shape(x, rows, all.cols), "there must be features for each row");
  std::vector<Index> firsts(widths.size());
  std::exclusive_scan(widths.begin(), widths.end(), firsts.begin(), Index{0});
  return laws_of(std::ssize(widths), target, control, [&](Index k, const Strata& strata) {
    return atoms_of_features(all.middle_cols(firsts[k], widths[k]), strata);
  });
}

std::vector<PermutationLaw> column_laws(const Sparse& columns, std::span<const double> bandwidths,
                                        Index rank, double tolerance, const Target& target,
                                        const Control& control) {
  check(columns);
  require(columns.cols == std::ssize(target.stratum_of_row) && rank > 0 && tolerance < 1,
          "each variable needs a value for each row, and a feature");
  require(std::ssize(bandwidths) == columns.rows &&
              std::ranges::all_of(bandwidths, [](double b) { return b > 0 && std::isfinite(b); }),
          "each variable needs a positive bandwidth");
  return laws_of(columns.rows, target, control, [&](Index k, const Strata& strata) {
    const Index first = columns.offsets[k];
    const Index count = columns.offsets[k + 1] - first;
    return atoms_of_column(columns.values.subspan(first, count),
                           columns.indices.subspan(first, count), strata, bandwidths[k], rank,
                           tolerance);
  });
}

} // namespace meanmap
