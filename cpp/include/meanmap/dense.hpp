// Dense linear algebra on the core's threads, with the same bits at any number of them.
// Matrices are row-major.
#pragma once

#include "meanmap/control.hpp"
#include "meanmap/sample.hpp"

namespace meanmap {

/// out += aᵀ b, where both have `rows` rows.
void add_cross_product(std::span<const double> a, std::span<const double> b, Index rows,
                       std::span<double> out, const Control& control = {});

/// out += a b, where a has `inner` columns.
void add_matrix_product(std::span<const double> a, std::span<const double> b, Index inner,
                        std::span<double> out, const Control& control = {});

/// Overwrites the lower triangle of `a` with its Cholesky factor. False if there is none.
bool factor_symmetric(std::span<double> a, Index size, const Control& control = {});

/// The eigenvalues of a symmetric matrix, ascending. Its rows become the eigenvectors. One thread.
std::vector<double> diagonalise(std::span<double> a, Index size);

} // namespace meanmap
