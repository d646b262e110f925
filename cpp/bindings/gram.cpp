#include "meanmap/gram.hpp"

#include "casters.hpp"

namespace meanmap::python {
namespace {

const Sample* pointer(const std::optional<Sample>& sample) { return sample ? &*sample : nullptr; }

template <class T>
void store(const Kernel& kernel, const Sample& x, const std::optional<Sample>& y, Span<T> out,
           const Control& control) {
  gram<T>(kernel, x, pointer(y), out, control);
}

template <class T> bool finite(Span<const T> values, const Control& control) {
  return all_finite<T>(values, control);
}

/// Whether it is a C-contiguous matrix of finite T, with `cols` columns and from two to `rows`
/// rows.
template <class T> bool is_small_and_finite(const py::array& array, Index rows, Index cols) {
  std::span<const T> values;
  return array.ndim() == 2 && array.shape(0) >= 2 && array.shape(0) <= rows &&
         array.shape(1) == cols && view(array, values) &&
         reinterpret_cast<std::uintptr_t>(values.data()) % alignof(T) == 0 &&
         all_finite<T>(values, {1, {}});
}

bool are_small_and_finite(const py::array& x, const py::array& y, Index most_rows,
                          Index most_values) {
  const Index cols = x.ndim() == 2 ? x.shape(1) : 0;
  const auto check = x.itemsize() == 4 ? is_small_and_finite<float> : is_small_and_finite<double>;
  const Index rows = cols > 0 ? std::min(most_rows, most_values / cols) : 0;
  return check(x, rows, cols) && check(y, rows, cols);
}

} // namespace

void bind_gram(py::module_& module) {
  module.def("are_small_and_finite", &are_small_and_finite);
  module.def("all_finite", &finite<double>, WithoutGil());
  module.def("all_finite", &finite<float>, WithoutGil());
  module.def("gram", &store<double>, WithoutGil());
  module.def("gram", &store<float>, WithoutGil());
  module.def(
      "gram_diagonal",
      [](const Kernel& kernel, const Sample& x, const Control& control) {
        return Array{gram_diagonal(kernel, x, control)};
      },
      WithoutGil());
  module.def(
      "gram_product",
      [](const Kernel& kernel, const Sample& x, const std::optional<Sample>& y,
         Span<const double> v, Index width, Span<double> out, bool single, const Control& control) {
        gram_product(kernel, x, pointer(y), v, width, out, precision(single), control);
      },
      WithoutGil());
  module.def(
      "positive_quantiles",
      [](const Kernel& kernel, const Sample& x, bool roots, const std::vector<double>& levels,
         const Control& control) { return positive_quantiles(kernel, x, roots, levels, control); },
      WithoutGil());
}

} // namespace meanmap::python
