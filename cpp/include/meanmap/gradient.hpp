// Sums of kernel values, MMD² and HSIC, together with their gradients with respect to the rows, in
// linear memory.
//
// A gradient is row-major, in the shape of its dense table. It is added to, and an empty one is not
// computed. A cusp between coincident rows has slope zero, and so has a comparison of labels.
#pragma once

#include "meanmap/mmd.hpp"

namespace meanmap {

/// The gradients are by the first table of each sample. `x` and `y` must be two objects.
double mmd2_gradient(const Kernel& kernel, const Sample& x, const Sample& y,
                     std::span<double> x_gradient, std::span<double> y_gradient,
                     const MmdOptions& options = {}, const Control& control = {});

/// A sample to differentiate by, through its first table.
///
/// If any variable of a call has a direction, the result becomes its derivative along those, and so
/// the gradients become Hessian-vector products. Rows that coincide at a cusp are then refused.
struct Variable {
  const Sample* rows = nullptr;
  std::span<double> gradient{};
  const Sample* direction = nullptr; ///< in the shape of the rows
  /// Whether only Σ_i g_ik x_ik need be right, as for the gradient by a scale of each column k.
  bool for_scale = false;
};

double mmd2_gradient(const Kernel& kernel, const Variable& x, const Variable& y,
                     const MmdOptions& options = {}, const Control& control = {});

/// The square of the standard error of `mmd2_estimate`. It takes no directions.
double mmd2_variance_gradient(const Kernel& kernel, const Variable& x, const Variable& y,
                              Precision precision = Precision::float64,
                              const Control& control = {});

/// The form pᵀ K q, and where to add its gradients K q and Kᵀ p, unless those are empty.
struct BilinearForm {
  std::span<const double> p;
  std::span<const double> q;
  std::span<double> p_gradient{};
  std::span<double> q_gradient{};
};

/// Adds the gradients of a sum of forms in the Gram matrix K between `a` and `b`. Without `b`, K is
/// that of `a` above the diagonal, and zero elsewhere. `b` may be `a` itself.
void bilinear_gradient(const Kernel& kernel, const Variable& a, const Variable* b,
                       std::span<const BilinearForm> forms,
                       Precision precision = Precision::float64, const Control& control = {});

enum class HsicEstimator : std::uint8_t { unbiased, biased, normalised, debiased };

/// `both` holds the tables of the two variables, and the kernels must not share any.
/// `gradients` has an entry for each table.
double hsic_gradient(const Kernel& x_kernel, const Kernel& y_kernel, const Sample& both,
                     std::span<const std::span<double>> gradients,
                     HsicEstimator estimator = HsicEstimator::unbiased,
                     Precision precision = Precision::float64, const Control& control = {});

} // namespace meanmap
