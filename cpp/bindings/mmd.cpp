#include "meanmap/mmd.hpp"

#include "casters.hpp"

namespace meanmap::python {

void bind_mmd(py::module_& module) {
  module.def(
      "mmd2",
      [](const Kernel& kernel, const Sample& x, const Sample& y, std::uint8_t estimator,
         Span<const double> x_weights, Span<const double> y_weights, Index blocks, bool single,
         const Control& control) {
        return mmd2(kernel, x, y,
                    {static_cast<MmdOptions::Estimator>(estimator), x_weights, y_weights, blocks,
                     precision(single)},
                    control);
      },
      WithoutGil());
  module.def(
      "mmd2_estimate",
      [](const Kernel& kernel, const Sample& x, const Sample& y, bool single,
         const Control& control) {
        const auto [value, standard_error] =
            mmd2_estimate(kernel, x, y, precision(single), control);
        return std::pair(value, standard_error);
      },
      WithoutGil());
  module.def(
      "mmd2_permutations",
      [](const std::vector<Kernel>& kernels, const Sample& pooled, const Splits& splits,
         Index count, std::uint64_t seed, const Control& control) {
        return as_tuple(mmd2_permutations(kernels, pooled, splits, {count, seed}, control));
      },
      WithoutGil());
  module.def(
      "mmd2_feature_permutations",
      [](Span<const double> features, const std::vector<Index>& widths, const Splits& splits,
         Index count, std::uint64_t seed, const Control& control) {
        return as_tuple(
            mmd2_feature_permutations(features, widths, splits, {count, seed}, control));
      },
      WithoutGil());
}

} // namespace meanmap::python
