// Gram matrices, stored or applied. Matrices of results are row-major.
#pragma once

#include "meanmap/control.hpp"
#include "meanmap/kernel.hpp"

namespace meanmap {

/// Whether no value is infinite or NaN, as kernels need their rows to be.
template <class T> bool all_finite(std::span<const T> values, const Control& control = {});

/// out[i, j] = k(x_i, y_j). A null `y` means x, for half the work and exact symmetry.
template <class T>
void gram(const Kernel& kernel, const Sample& x, const Sample* y, std::span<T> out,
          const Control& control = {});

/// k(x_i, x_i) for every row.
std::vector<double> gram_diagonal(const Kernel& kernel, const Sample& x,
                                  const Control& control = {});

/// out = K(x, y) v without storing K, where v has `width` columns. A null `y` means x.
void gram_product(const Kernel& kernel, const Sample& x, const Sample* y, std::span<const double> v,
                  Index width, std::span<double> out, Precision precision = Precision::float64,
                  const Control& control = {});

/// Quantiles of the positive k(x_i, x_j) over i < j, or of their square roots. All are stored.
/// Empty if there are none. With a distance for the kernel, this is what bandwidths are chosen
/// from.
std::vector<double> positive_quantiles(const Kernel& kernel, const Sample& x, bool roots,
                                       std::span<const double> levels, const Control& control = {});

} // namespace meanmap
