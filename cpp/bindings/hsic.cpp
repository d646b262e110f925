#include "meanmap/hsic.hpp"

#include "casters.hpp"

namespace meanmap::python {

void bind_hsic(py::module_& module) {
  module.def(
      "hsic",
      [](const Kernel& x_kernel, const Kernel& y_kernel, const Sample& both, bool single,
         const Control& control) {
        const Hsic result = hsic(x_kernel, y_kernel, both, precision(single), control);
        return std::tuple(result.biased, result.unbiased, result.normalised, result.null_mean,
                          result.null_variance);
      },
      WithoutGil());
  module.def(
      "hsic_permutations",
      [](const std::vector<Kernel>& x_kernels, const std::vector<Kernel>& y_kernels,
         const Sample& both, const Shuffles& shuffles, Index count, std::uint64_t seed,
         const Control& control) {
        return as_tuple(
            hsic_permutations(x_kernels, y_kernels, both, shuffles, {count, seed}, control));
      },
      WithoutGil());
  module.def(
      "hsic_feature_permutations",
      [](Span<const double> x, const std::vector<Index>& widths, Span<const double> y,
         const Shuffles& shuffles, Index count, std::uint64_t seed, const Control& control) {
        return as_tuple(hsic_feature_permutations(x, widths, y, shuffles, {count, seed}, control));
      },
      WithoutGil());
}

} // namespace meanmap::python
