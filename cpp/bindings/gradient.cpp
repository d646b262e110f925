#include "meanmap/gradient.hpp"

#include "casters.hpp"

namespace meanmap::python {

void bind_gradient(py::module_& module) {
  module.def(
      "mmd2_gradient",
      [](const Kernel& kernel, const Sample& x, const Sample& y, std::uint8_t estimator,
         Span<const double> x_weights, Span<const double> y_weights, Index blocks, bool single,
         Span<double> x_gradient, Span<double> y_gradient, const Control& control) {
        return mmd2_gradient(kernel, x, y, x_gradient, y_gradient,
                             {static_cast<MmdOptions::Estimator>(estimator), x_weights, y_weights,
                              blocks, precision(single)},
                             control);
      },
      WithoutGil());
  module.def(
      "hsic_gradient",
      [](const Kernel& x_kernel, const Kernel& y_kernel, const Sample& both, std::uint8_t estimator,
         bool single, const std::vector<Span<double>>& gradients, const Control& control) {
        const std::vector<std::span<double>> spans(gradients.begin(), gradients.end());
        return hsic_gradient(x_kernel, y_kernel, both, spans, static_cast<HsicEstimator>(estimator),
                             precision(single), control);
      },
      WithoutGil());
}

} // namespace meanmap::python
