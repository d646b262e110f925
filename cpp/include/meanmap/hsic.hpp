// The Hilbert–Schmidt independence criterion: estimators and permutation tests.
// A sample here holds the tables of both variables, whose rows are paired.
#pragma once

#include "meanmap/control.hpp"
#include "meanmap/kernel.hpp"
#include "meanmap/resampling.hpp"

#include <array>

namespace meanmap {

struct Hsic {
  double biased = 0;     ///< tr(KHLH) / n²
  double unbiased = 0;   ///< NaN below four rows
  double normalised = 0; ///< biased / √(biased(x, x) biased(y, y)), or zero if either is constant
  /// The mean and variance of `biased` over all permutations. The variance is NaN below four rows.
  double null_mean = 0;
  double null_variance = 0;
  double debiased = 0; ///< `normalised` from unbiased terms; NaN below four rows
};

Hsic hsic(const Kernel& x_kernel, const Kernel& y_kernel, const Sample& both,
          Precision precision = Precision::float64, const Control& control = {});

// `hsic` in three steps, for rows in blocks. K and L are the two kernels less their
// `kernel_constants`. Each vector holds a value for every row under K, and then under L.

/// What the pairs between two blocks add, or the pairs within one.
struct HsicShare {
  std::array<double, 3> products{}; ///< Σ kl, Σ kk and Σ ll, over both orders of each pair
  std::vector<double> a_sums;       ///< of each row of `a`, off the diagonal
  std::vector<double> b_sums;       ///< between blocks only
  std::vector<double> diagonal;     ///< within a block only
};

HsicShare hsic_share(const Kernel& x_kernel, const Kernel& y_kernel,
                     std::array<double, 2> constants, const Sample& a, const Sample* b,
                     Precision precision = Precision::float64, const Control& control = {});

/// The inner products of five vectors: ones, and the diagonals and off-diagonal sums of K and L.
using HsicMargins = std::array<double, 25>;

/// A block's part of them, once its `sums` hold every share.
HsicMargins hsic_margins(std::span<const double> diagonal, std::span<const double> sums);

/// From the totals over all blocks.
Hsic hsic_from_totals(std::array<double, 3> products, const HsicMargins& margins,
                      std::array<double, 2> constants, Precision precision = Precision::float64);

/// The biased estimator as y is rearranged, for each kernel on x with each kernel on y in turn.
Resampled hsic_permutations(std::span<const Kernel> x_kernels, std::span<const Kernel> y_kernels,
                            const Sample& both, const Shuffles& shuffles,
                            const Resamples& resamples, const Control& control = {});

/// The same on centred values of positive definite kernels, rounded to 11 bits and cut off at 40
/// times their root mean square. The test is as exact, and several times quicker.
Resampled hsic_rounded_permutations(std::span<const Kernel> x_kernels,
                                    std::span<const Kernel> y_kernels, const Sample& both,
                                    const Shuffles& shuffles, const Resamples& resamples,
                                    const Control& control = {});

/// The same for kernels that are dot products of centred features, in time linear in the rows. Each
/// kernel of x is set against the one of y. `rounding` is left empty.
Resampled hsic_feature_permutations(std::span<const double> x,     // n × Σ widths
                                    std::span<const Index> widths, // of each kernel on x
                                    std::span<const double> y,     // n × q
                                    const Shuffles& shuffles, const Resamples& resamples,
                                    const Control& control = {});

/// The same for each kernel on x with each of several on y in turn.
Resampled hsic_feature_permutations(std::span<const double> x, std::span<const Index> widths,
                                    std::span<const double> y, std::span<const Index> y_widths,
                                    const Shuffles& shuffles, const Resamples& resamples,
                                    const Control& control = {});

/// The centred cross-covariance C[a, b] of the features of pile a of x with those of pile b of y.
struct PileCovariances {
  std::span<const double> values; ///< piles × Σ x_widths × piles × Σ y_widths
  Index piles = 0;
  std::span<const Index> x_widths; ///< the number of features of each kernel on x
  std::span<const Index> y_widths;
};

/// ‖Σ_a C[a, π(a)]‖², for each kernel on x with each kernel on y in turn. `permutations` is
/// arrangements × piles, with the identity first.
Resampled hsic_pile_permutations(const PileCovariances& covariances,
                                 std::span<const Index> permutations, const Control& control = {});

/// The same for the sum over several deals, whose piles swap only among themselves. A row of
/// `permutations` holds one for each deal in turn.
Resampled hsic_pile_permutations(std::span<const PileCovariances> deals,
                                 std::span<const Index> permutations, const Control& control = {});

/// The wild bootstrap of residuals: ‖Σ_i s_i x_i y_iᵀ / n‖² for each kernel on x, where the rows of
/// a unit share a Rademacher sign s. Under flipped signs, each squared entry is multiplied by its
/// `inflation`.
Resampled hsic_sign_flips(std::span<const double> x,          // n × Σ widths
                          std::span<const Index> widths,      // of each kernel on x
                          std::span<const double> y,          // n × q
                          std::span<const Index> unit_of_row, // n
                          std::span<const double> inflation,  // Σ widths × q
                          const Resamples& resamples, const Control& control = {});

} // namespace meanmap
