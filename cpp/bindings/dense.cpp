#include "meanmap/dense.hpp"

#include "casters.hpp"

namespace meanmap::python {

void bind_dense(py::module_& module) {
  using Values = Span<const double>;
  module.def(
      "add_cross_product",
      [](Values a, Values b, Index rows, Span<double> out, const Control& control) {
        add_cross_product(a, b, rows, out, control);
      },
      WithoutGil());
  module.def(
      "add_matrix_product",
      [](Values a, Values b, Index inner, Span<double> out, const Control& control) {
        add_matrix_product(a, b, inner, out, control);
      },
      WithoutGil());
  module.def(
      "factor_symmetric",
      [](Span<double> a, Index size, const Control& control) {
        return factor_symmetric(a, size, control);
      },
      WithoutGil());
  module.def(
      "diagonalise", [](Span<double> a, Index size) { return Array{diagonalise(a, size)}; },
      WithoutGil());
}

} // namespace meanmap::python
