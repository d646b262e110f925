#include "meanmap/monitoring.hpp"

#include "casters.hpp"

namespace meanmap::python {
namespace {

/// std::make_from_tuple cannot make an aggregate before Clang 16.
template <typename Whole, typename Parts> Whole from_parts(const Parts& parts) {
  return std::apply([](const auto&... part) { return Whole{part...}; }, parts);
}

} // namespace

void bind_monitoring(py::module_& module) {
  using Values = Span<const double>;
  using Indices = Span<const Index>;
  using ChartParts = std::tuple<Indices, Indices, Values, Values>;
  using ScoringParts = std::tuple<Values, double, Values, Values, Values, Indices, Values>;
  module.def(
      "find_cells",
      [](Values cuts, Index columns, Values values, Span<Index> out, const Control& control) {
        find_cells(cuts, columns, values, out, control);
      },
      WithoutGil());
  module.def(
      "score_rows",
      [](const ScoringParts& scoring, Index rows, Values similarities, Values values,
         Span<double> out, const Control& control) {
        score_rows(from_parts<Scoring>(scoring), rows, similarities, values, out, control);
      },
      WithoutGil());
  module.def(
      "watch",
      [](const ChartParts& charts, Values thresholds, Values scores, Span<double> means,
         const Control& control) {
        const Signal signal = watch(from_parts<Charts>(charts), thresholds, scores, means, control);
        return std::pair(signal.row, signal.chart);
      },
      WithoutGil());
  module.def(
      "simulate_charts",
      [](const ChartParts& charts, Values scores, Index streams, Index ticks, Index rows_a_tick,
         std::uint64_t seed, const Control& control) {
        return Array{simulate_charts(from_parts<Charts>(charts), scores,
                                     {streams, ticks, rows_a_tick, seed}, control)};
      },
      WithoutGil());
  module.def(
      "scan_changes",
      [](Values features, Index rows, Index count, std::uint64_t seed, const Control& control) {
        Scan found = scan_changes(features, rows, {count, seed}, control);
        return std::pair(Array{std::move(found.largest)}, Array{std::move(found.places)});
      },
      WithoutGil());
}

} // namespace meanmap::python
