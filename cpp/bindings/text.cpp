#include "meanmap/text.hpp"

#include "casters.hpp"

namespace meanmap::python {
namespace {

auto as_arrays(Counts counts) {
  return std::tuple(Array{std::move(counts.values)}, Array{std::move(counts.indices)},
                    Array{std::move(counts.offsets)}, counts.cols);
}

} // namespace

void bind_text(py::module_& module) {
  module.def(
      "count_substrings",
      [](Span<const std::uint32_t> symbols, Span<const Index> starts, Index shortest, Index longest,
         bool normalize, const Control& control) {
        return as_arrays(
            count_substrings({symbols, starts}, shortest, longest, normalize, control));
      },
      WithoutGil());
  module.def(
      "count_words",
      [](Span<const std::uint32_t> symbols, Span<const Index> starts,
         Span<const std::uint8_t> in_word, bool normalize, const Control& control) {
        return as_arrays(count_words({symbols, starts}, in_word, normalize, control));
      },
      WithoutGil());
}

} // namespace meanmap::python
