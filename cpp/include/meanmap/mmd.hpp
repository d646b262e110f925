// The squared maximum mean discrepancy: estimators and the permutation test.
#pragma once

#include "meanmap/control.hpp"
#include "meanmap/kernel.hpp"
#include "meanmap/resampling.hpp"

namespace meanmap {

struct MmdOptions {
  enum class Estimator : std::uint8_t { unbiased, biased, paired, linear, block };

  Estimator estimator = Estimator::unbiased;
  std::span<const double> x_weights; ///< for `unbiased` and `biased`; empty for equal weights
  std::span<const double> y_weights;
  Index blocks = 1; ///< for `block`
  Precision precision = Precision::float64;
};

double mmd2(const Kernel& kernel, const Sample& x, const Sample& y, const MmdOptions& options = {},
            const Control& control = {});

struct Estimate {
  double value = 0;
  double standard_error = 0;
};

/// The unbiased estimator with its standard error. Needs four rows a side.
Estimate mmd2_estimate(const Kernel& kernel, const Sample& x, const Sample& y,
                       Precision precision = Precision::float64, const Control& control = {});

/// The unbiased estimator under each kernel and each split of the pooled rows.
Resampled mmd2_permutations(std::span<const Kernel> kernels, const Sample& pooled,
                            const Splits& splits, const Resamples& resamples,
                            const Control& control = {});

/// The same for kernels that are dot products of features, in time linear in the rows. Each row of
/// `features` holds `widths[0]` values for the first kernel, then `widths[1]` for the next, and so
/// on.
Resampled mmd2_feature_permutations(std::span<const double> features, std::span<const Index> widths,
                                    const Splits& splits, const Resamples& resamples,
                                    const Control& control = {});

} // namespace meanmap
