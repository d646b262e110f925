#include "linalg/linalg.hpp"

#include <Eigen/Cholesky>
#include <Eigen/Core>
#include <Eigen/Eigenvalues>
#include <stdexcept>

namespace meanmap {
namespace {

using Columns = Eigen::Map<Eigen::MatrixXd, Eigen::Unaligned, Eigen::OuterStride<>>;
using ConstColumns = Eigen::Map<const Eigen::MatrixXd, Eigen::Unaligned, Eigen::OuterStride<>>;

/// The view's memory read as columns: the matrix itself, or its transpose if it is row-major.
template <class Map, class T> Map stored(View<T> view) {
  view = view.row_major ? view.transposed() : view;
  return {view.data, view.rows, view.cols, Eigen::OuterStride<>(view.stride)};
}

template <class Use> void with_eigen(In view, Use use) {
  if (view.row_major) {
    use(stored<ConstColumns>(view).transpose());
  } else {
    use(stored<ConstColumns>(view));
  }
}

template <int Triangle> void solve(In t, Out b) {
  constexpr int kOther = Triangle == Eigen::Lower ? Eigen::Upper : Eigen::Lower;
  auto right = stored<Columns>(b);
  with_eigen(t, [&](const auto& matrix) {
    if (b.row_major) {
      matrix.transpose().template triangularView<kOther>().template solveInPlace<Eigen::OnTheRight>(
          right);
    } else {
      matrix.template triangularView<Triangle>().solveInPlace(right);
    }
  });
}

} // namespace

void add_product(Out c, In a, In b, double alpha) {
  if (c.row_major) {
    add_product(c.transposed(), b.transposed(), a.transposed(), alpha);
    return;
  }
  with_eigen(a, [&](const auto& left) {
    with_eigen(b, [&](const auto& right) { stored<Columns>(c).noalias() += alpha * left * right; });
  });
}

void add_square(Out c, In a, double alpha) {
  stored<Columns>(c).selfadjointView<Eigen::Upper>().rankUpdate(stored<ConstColumns>(a).transpose(),
                                                                alpha);
}

void copy(In from, Out to) { stored<Columns>(to) = stored<ConstColumns>(from); }

std::vector<double> diagonalise(Out a) {
  const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> solver(stored<Columns>(a));
  if (solver.info() != Eigen::Success) {
    throw std::invalid_argument("the matrix has no eigenvalues: it holds NaN or infinity");
  }
  stored<Columns>(a) = solver.eigenvectors();
  return {solver.eigenvalues().begin(), solver.eigenvalues().end()};
}

void solve_lower(In t, Out b) { solve<Eigen::Lower>(t, b); }
void solve_upper(In t, Out b) { solve<Eigen::Upper>(t, b); }

bool cholesky(Out a) {
  using Ref = Eigen::Ref<Eigen::MatrixXd>;
  auto columns = stored<Columns>(a); // NOLINT(misc-const-correctness): Ref writes through it
  Ref matrix(columns);
  const auto info = a.row_major ? Eigen::LLT<Ref, Eigen::Upper>(matrix).info()
                                : Eigen::LLT<Ref, Eigen::Lower>(matrix).info();
  return info == Eigen::Success && matrix.diagonal().allFinite(); // Eigen lets NaN through
}

Matrix inverse_columns(In t, Index first, Index count) {
  const Index rest = t.rows - first;
  Matrix columns(count, rest);
  for (Index j = 0; j < count; ++j) {
    columns(j, j) = 1;
  }
  solve_lower(t.block(first, first, rest, rest), columns.view().transposed());
  return columns;
}

// Both steps skip the zeros of the triangle, in strips, and so take n³/3 operations each.
void invert_factored(Out a) {
  constexpr Index kStrip = 48;
  const Index n = a.rows;
  Matrix upper(n, n);
  for (Index j = 0; j < n; j += kStrip) {
    const Index count = std::min(kStrip, n - j);
    copy(inverse_columns(a, j, count).view(), upper.view().block(j, j, count, n - j));
  }
  stored<Columns>(a).setZero();
  for (Index j = 0; j < n; j += kStrip) {
    const Index end = std::min(j + kStrip, n);
    add_square(a.block(0, 0, end, end), upper.view().block(0, j, end, end - j));
  }
  mirror_lower(a);
}

void mirror_lower(Out a) {
  for (Index i = 0; i < a.rows; ++i) {
    for (Index j = 0; j < i; ++j) {
      a(j, i) = a(i, j);
    }
  }
}

} // namespace meanmap
