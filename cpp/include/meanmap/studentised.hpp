// Permutation tests on units whose features differ in variance, such as means of unequal groups.
//
// With a value y_u to rearrange, unit u has the contrast c_u = weight_u (y_u - its stratum's
// weighted mean). The statistic is ‖Σ c_u f_uᵀ‖² - Σ ‖c_u‖² norm_u, which has mean zero under the
// null. Each arrangement's is rescaled from its own standard deviation, a multiple of
// √Σ_{u≠w} ⟨c_u, c_w⟩² variance_u variance_w, to the observed one's. `rounding` is left empty.
#pragma once

#include "meanmap/resampling.hpp"

namespace meanmap {

/// A row of each for every unit. None may depend on the values that are rearranged.
struct UnevenUnits {
  std::span<const double> features;
  std::span<const double> weights;   ///< positive
  std::span<const double> variances; ///< of the features, up to a common factor
  std::span<const double> norms;     ///< unbiased for the squared norm of the features' noise
};

/// For two samples: y is a unit's side.
Resampled studentised_splits(const UnevenUnits& units, const Splits& splits,
                             const Resamples& resamples, const Control& control = {});

/// For independence: `y` has a row of features for each unit. Unit u is row u of the `shuffles`,
/// and their classes are the strata.
Resampled studentised_shuffles(const UnevenUnits& units, std::span<const double> y,
                               const Shuffles& shuffles, const Resamples& resamples,
                               const Control& control = {});

} // namespace meanmap
