// Dense linear algebra on views. Eigen is instantiated behind this header and nowhere else.
#pragma once

#include "meanmap/sample.hpp"

#include <type_traits>

namespace meanmap {

/// A matrix with contiguous rows or contiguous columns, `stride` apart.
template <class T> struct View {
  T* data;
  Index rows;
  Index cols;
  Index stride;
  bool row_major = true;

  T& operator()(Index i, Index j) const {
    return data[row_major ? i * stride + j : j * stride + i];
  }

  [[nodiscard]] View transposed() const { return {data, cols, rows, stride, !row_major}; }

  [[nodiscard]] View block(Index i, Index j, Index height, Index width) const {
    return {data + (row_major ? i * stride + j : j * stride + i), height, width, stride, row_major};
  }

  [[nodiscard]] View middle_rows(Index i, Index height) const { return block(i, 0, height, cols); }
  [[nodiscard]] View middle_cols(Index j, Index width) const { return block(0, j, rows, width); }

  operator View<const T>() const // NOLINT(google-explicit-constructor)
    requires(!std::is_const_v<T>)
  {
    return {data, rows, cols, stride, row_major};
  }
};

using In = View<const double>;
using Out = View<double>;

/// c += alpha a b, on one thread.
void add_product(Out c, In a, In b, double alpha = 1);

/// c += alpha a aᵀ in the lower triangle, for row-major matrices, on one thread.
void add_square(Out c, In a, double alpha = 1);

/// Between row-major matrices of one shape.
void copy(In from, Out to);

/// The eigenvalues of a symmetric row-major matrix, ascending. Its rows become the eigenvectors.
std::vector<double> diagonalise(Out a);

/// b = t⁻¹ b for the lower or upper triangle of t, on one thread.
void solve_lower(In t, Out b);
void solve_upper(In t, Out b);

/// Overwrites the lower triangle of `a` with its Cholesky factor. False if there is none.
bool cholesky(Out a);

/// From such a factor L in a row-major matrix to the whole of (L Lᵀ)⁻¹, on one thread.
void invert_factored(Out a);

/// Copies the lower triangle of a square matrix onto the upper.
void mirror_lower(Out a);

/// Numbers with their shape, row-major.
class Matrix {
public:
  Matrix(Index rows, Index cols) : values_(rows * cols), rows_(rows), cols_(cols) {}

  Out view() { return {values_.data(), rows_, cols_, cols_}; }
  [[nodiscard]] In view() const { return {values_.data(), rows_, cols_, cols_}; }
  double& operator()(Index i, Index j) { return values_[i * cols_ + j]; }
  double operator()(Index i, Index j) const { return values_[i * cols_ + j]; }

private:
  std::vector<double> values_;
  Index rows_;
  Index cols_;
};

/// Some columns of L⁻¹ as rows, from the diagonal down, for the lower triangle L of `t`.
Matrix inverse_columns(In t, Index first, Index count);

} // namespace meanmap
