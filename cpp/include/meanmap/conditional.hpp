// Kernel ridge regression, exact and low-rank, which is what conditioning comes down to.
// Matrices are row-major. `solve_rows` in lowrank.hpp applies the factors made here.
#pragma once

#include "meanmap/control.hpp"
#include "meanmap/kernel.hpp"

namespace meanmap {

/// The lower triangle of `out` becomes the Cholesky factor of K + ridge I. False if there is none.
bool factor_gram(const Kernel& kernel, const Sample& x, double ridge, std::span<double> out,
                 const Control& control = {});

/// out = Σ_i w_i ψ(x_i) ψ(x_i)ᵀ for the features ψ of `pivot_features`, which are never stored.
/// No weights stand for ones.
void feature_covariance(const Kernel& kernel, const Sample& pivots, std::span<const double> lower,
                        const Sample& x, std::span<const double> weights, std::span<double> out,
                        const Control& control = {});

/// For each ridge, the sum of squared leave-one-out errors of the regression of `targets` on
/// `features`, whose columns are orthogonal with the squared norms `norms`.
std::vector<double> leave_one_out(std::span<const double> features, std::span<const double> norms,
                                  std::span<const double> targets, std::span<const double> ridges,
                                  const Control& control = {});

} // namespace meanmap
