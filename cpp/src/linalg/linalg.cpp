#include "linalg/linalg.hpp"

#include <Eigen/Core>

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

} // namespace meanmap
