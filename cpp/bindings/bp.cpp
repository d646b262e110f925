#include "meanmap/bp.hpp"

#include "casters.hpp"

namespace meanmap::python {

void convert(py::handle from, Transition& to) {
  using Values = Span<const double>;
  std::tie(to.rank, to.gather, to.spread) = from.cast<std::tuple<Index, Values, Values>>();
}

void convert(py::handle from, TreeMessage& to) {
  if (!from.is_none()) {
    std::tie(to.transition, to.coefficients) = from.cast<std::pair<Transition, Span<double>>>();
  }
}

void convert(py::handle from, TreeNode& to) {
  std::tie(to.states, to.floor, to.additive, to.evidence, to.parent, to.up, to.down, to.beliefs) =
      from.cast<std::tuple<Index, double, bool, std::vector<TreeMessage>, Index, TreeMessage,
                           TreeMessage, Span<double>>>();
}

void convert(py::handle from, EdgeKind& to) {
  std::tie(to.ends, to.forward, to.backward) =
      from.cast<std::tuple<Span<const Index>, Transition, Transition>>();
}

void bind_bp(py::module_& module) {
  using Values = Span<const double>;
  module.def(
      "propagate_tree",
      [](const std::vector<TreeNode>& nodes, Index queries, const Control& control) {
        propagate_tree(nodes, queries, control);
      },
      WithoutGil());
  module.def(
      "propagate_field",
      [](Index states, double floor, const std::vector<EdgeKind>& kinds, Values exponents,
         Values likelihoods, double likelihood_exponent, Values fixed_messages,
         Span<const Index> fixed_routes, std::tuple<Index, double, double> sweeps,
         Span<double> beliefs, const Control& control) {
        const auto [most, damping, tolerance] = sweeps;
        const Convergence report =
            propagate_field({states, floor, kinds, exponents, likelihoods, likelihood_exponent,
                             fixed_messages, fixed_routes},
                            {most, damping, tolerance}, beliefs, control);
        return std::tuple(report.sweeps, report.change, report.unsettled);
      },
      WithoutGil());
  module.def(
      "cover",
      [](const Kernel& kernel, const Sample& x, Index most, const Control& control) {
        Cover result = cover(kernel, x, most, control);
        return std::tuple(Array{std::move(result.picks)}, Array{std::move(result.cell_of_row)},
                          result.exact);
      },
      WithoutGil());
  module.def(
      "ratio_losses",
      [](Values a, Values b, Index rows, Span<const Index> fold_ends, Values ridges,
         const Control& control) {
        return Array{ratio_losses(a, b, rows, fold_ends, ridges, control)};
      },
      WithoutGil());
}

} // namespace meanmap::python
