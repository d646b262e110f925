// MMD² by sorting, for the kernels that `is_sortable` accepts.
#pragma once

#include "meanmap/mmd.hpp"

namespace meanmap {

/// Below so many pooled rows, tiles are as quick.
constexpr Index kFewestSorted = 400;

/// The biased or the unbiased estimator.
double sorted_mmd2(const Kernel& kernel, const Sample& x, const Sample& y,
                   const MmdOptions& options);

Resampled sorted_permutations(std::span<const Kernel> kernels, const Sample& pooled,
                              const Splits& splits, const Resamples& resamples,
                              const Control& control);

} // namespace meanmap
