#include "meanmap/bags.hpp"

#include "casters.hpp"

namespace meanmap::python {

void bind_bags(py::module_& module) {
  module.def(
      "bag_gram",
      [](const Kernel& kernel, const Sample& x, Span<const Index> x_offsets,
         const std::optional<Sample>& y, Span<const Index> y_offsets, Span<double> out, bool single,
         const Control& control) {
        const Bags others{y.value_or(x), y_offsets};
        bag_gram(kernel, {x, x_offsets}, y ? &others : nullptr, out, precision(single), control);
      },
      WithoutGil());
  module.def(
      "bag_gram_diagonal",
      [](const Kernel& kernel, const Sample& x, Span<const Index> offsets, bool single,
         const Control& control) {
        return Array{bag_gram_diagonal(kernel, {x, offsets}, precision(single), control)};
      },
      WithoutGil());
}

} // namespace meanmap::python
