#include "meanmap/gradient.hpp"

#include "casters.hpp"

namespace meanmap::python {
namespace {

/// Of a `Variable`. A direction without tables is none.
using Parts = std::tuple<Sample, Span<double>, Sample, bool>;
using FormParts = std::tuple<Span<const double>, Span<const double>, Span<double>, Span<double>>;

Variable variable(const Parts& parts) {
  const auto& [rows, gradient, direction, for_scale] = parts;
  return {&rows, gradient, direction.tables.empty() ? nullptr : &direction, for_scale};
}

} // namespace

void bind_gradient(py::module_& module) {
  module.def(
      "mmd2_gradient",
      [](const Kernel& kernel, const Parts& x, const Parts& y, std::uint8_t estimator,
         Span<const double> x_weights, Span<const double> y_weights, Index blocks, bool single,
         const Control& control) {
        return mmd2_gradient(kernel, variable(x), variable(y),
                             {static_cast<MmdOptions::Estimator>(estimator), x_weights, y_weights,
                              blocks, precision(single)},
                             control);
      },
      WithoutGil());
  module.def(
      "mmd2_variance_gradient",
      [](const Kernel& kernel, const Parts& x, const Parts& y, bool single,
         const Control& control) {
        return mmd2_variance_gradient(kernel, variable(x), variable(y), precision(single), control);
      },
      WithoutGil());
  module.def(
      "bilinear_gradient",
      [](const Kernel& kernel, const Parts& a, const std::optional<Parts>& b,
         const std::vector<FormParts>& parts, bool single, const Control& control) {
        std::vector<BilinearForm> forms;
        forms.reserve(parts.size());
        for (const auto& [p, q, p_gradient, q_gradient] : parts) {
          forms.push_back({p, q, p_gradient, q_gradient});
        }
        const Variable other = b ? variable(*b) : Variable{};
        bilinear_gradient(kernel, variable(a), b ? &other : nullptr, forms, precision(single),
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
