#include "meanmap/conditional.hpp"

#include "casters.hpp"
#include "meanmap/embedding.hpp"

namespace meanmap::python {

void bind_conditional(py::module_& module) {
  using Values = Span<const double>;
  module.def(
      "factor_gram",
      [](const Kernel& kernel, const Sample& x, double ridge, Span<double> out,
         const Control& control) { return factor_gram(kernel, x, ridge, out, control); },
      WithoutGil());
  module.def(
      "feature_covariance",
      [](const Kernel& kernel, const Sample& pivots, Values lower, const Sample& x, Values weights,
         Span<double> out, const Control& control) {
        feature_covariance(kernel, pivots, lower, x, weights, out, control);
      },
      WithoutGil());
  module.def(
      "leave_one_out",
      [](Values features, Values norms, Values targets, Values ridges, const Control& control) {
        return Array{leave_one_out(features, norms, targets, ridges, control)};
      },
      WithoutGil());
  module.def(
      "herd",
      [](const Kernel& kernel, const Sample& candidates, Values target, Index count,
         const Control& control) {
        return Array{herd(kernel, candidates, target, count, control)};
      },
      WithoutGil());
  module.def(
      "make_cumulative",
      [](Span<double> rows, Index width, const Control& control) {
        make_cumulative(rows, width, control);
      },
      WithoutGil());
}

} // namespace meanmap::python
