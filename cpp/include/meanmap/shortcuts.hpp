// For programs that call the core directly: samples, kernels and whole tests in one call each.
#pragma once

#include "meanmap/hsic.hpp"

#include <iterator>
#include <ranges>
#include <stdexcept>
#include <type_traits>

namespace meanmap {

/// A sample of one table, which is read once to refuse NaN and infinity. Other calls do not look.
Sample view(const Dense& table);

/// A view of row-major floats or doubles in a vector, array or span, which must outlive it.
template <std::ranges::borrowed_range Values> Sample view(Values&& values, Index cols = 1) {
  using T = std::remove_cvref_t<decltype(*std::data(values))>;
  static_assert(std::is_same_v<T, double> || std::is_same_v<T, float>, "describe it as a Dense");
  if (cols <= 0 || std::ssize(values) % cols != 0) {
    throw std::invalid_argument("the values do not fill rows of this width");
  }
  constexpr Index kSize = sizeof(T);
  return view(Dense{std::data(values), std::is_same_v<T, float> ? Scalar::f32 : Scalar::f64,
                    std::ssize(values) / cols, cols, cols * kSize, kSize});
}

// The formulas are those of the Python classes. `Kernel::bandwidths` can then be set per column.
Kernel gaussian(double bandwidth);
Kernel laplace(double bandwidth);
Kernel matern(double nu, double bandwidth);
Kernel inverse_multiquadric(double bandwidth);
Kernel linear();
Kernel polynomial(Index degree, double scale = 1, double offset = 1);
Kernel energy(double exponent = 1); ///< not positive definite: for MMD and HSIC only
Kernel delta();

Kernel operator+(Kernel a, Kernel b);
Kernel operator*(Kernel a, Kernel b);
Kernel operator*(double weight, Kernel kernel);

/// The same kernel on some columns only.
Kernel on(Kernel kernel, const std::vector<Index>& columns);

/// The usual bandwidth: the median of the non-zero distances among at most 1,000 of the pooled
/// dense rows, drawn from a fixed seed. It is 1 if there are none.
double median_distance(const Sample& x, const Sample& y = {});

/// The row-major matrix of k(x_i, y_j), or of k(x_i, x_j).
std::vector<double> gram_matrix(const Kernel& kernel, const Sample& x, const Sample& y,
                                const Control& control = {});
std::vector<double> gram_matrix(const Kernel& kernel, const Sample& x, const Control& control = {});

/// HSIC between two samples whose rows are paired.
Hsic hsic(const Kernel& x_kernel, const Kernel& y_kernel, const Sample& x, const Sample& y,
          Precision precision = Precision::float64, const Control& control = {});

struct TestResult {
  double statistic = 0;
  double pvalue = 1; ///< the share of arrangements, the observed one included, at least as large
  std::vector<double> null_distribution;
  bool enumerated = false; ///< whether that holds every distinct arrangement
};

/// The verdict on one kernel's arrangements. Throws std::overflow_error if any is not finite.
TestResult judge(Resampled resampled);

/// The permutation test of equal distributions, by the unbiased MMD². It pools the dense rows in a
/// copy. `mmd2_permutations` also takes sparse rows, groups and strata.
TestResult mmd_test(const Kernel& kernel, const Sample& x, const Sample& y,
                    const Resamples& resamples = {}, const Control& control = {});

/// The permutation test of independence, by the biased HSIC.
TestResult hsic_test(const Kernel& x_kernel, const Kernel& y_kernel, const Sample& x,
                     const Sample& y, const Resamples& resamples = {}, const Control& control = {});

} // namespace meanmap
