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

/// The diagonal of (L Lᵀ)⁻¹ for the lower triangle L of `lower`, in n³/3 operations.
std::vector<double> inverse_diagonal(std::span<const double> lower, Index size,
                                     const Control& control = {});

/// Derivatives of the sum of squared errors.
struct BlockSlopes {
  double by_ridge = 0;
  std::vector<double> by_distances;
};

/// The leave-one-out `errors` of separate regressions on runs of rows, which stop at `ends`.
/// Blocks of b rows take O(n b (b + d)) time, and O(b²) memory for each thread.
///
/// The regression's kernel comes first. Each of the others is a distance d for which it has a
/// factor exp(−w d), and gets a slope by w. Slopes need a kernel with a constant diagonal. Those by
/// the first table, which must then be dense, are added to `by_rows` unless that is empty.
BlockSlopes block_errors(std::span<const Kernel> kernels, const Sample& x,
                         std::span<const Index> ends, std::span<const double> targets, double ridge,
                         std::span<double> errors, bool differentiate, std::span<double> by_rows,
                         const Control& control = {});

/// For each query q, the `count` rows of `x` with the least k(x, x) − 2 k(q, x), which is their
/// squared distance in feature space less a constant. They ascend, and ties go by row number.
void feature_neighbours(const Kernel& kernel, const Sample& queries, const Sample& x, Index count,
                        std::span<Index> numbers, std::span<double> distances,
                        const Control& control = {});

} // namespace meanmap
