#include "meanmap/studentised.hpp"

#include "casters.hpp"

namespace meanmap::python {

void bind_studentised(py::module_& module) {
  using Values = Span<const double>;
  using UnitFields = std::tuple<Values, Values, Values, Values>;
  static constexpr auto units_of = [](const UnitFields& fields) {
    return UnevenUnits{get<0>(fields), get<1>(fields), get<2>(fields), get<3>(fields)};
  };
  module.def(
      "studentised_splits",
      [](const UnitFields& units, const Splits& splits, Index count, std::uint64_t seed,
         const Control& control) {
        return as_tuple(studentised_splits(units_of(units), splits, {count, seed}, control));
      },
      WithoutGil());
  module.def(
      "studentised_shuffles",
      [](const UnitFields& units, Values y, const Shuffles& shuffles, Index count,
         std::uint64_t seed, const Control& control) {
        return as_tuple(studentised_shuffles(units_of(units), y, shuffles, {count, seed}, control));
      },
      WithoutGil());
}

} // namespace meanmap::python
