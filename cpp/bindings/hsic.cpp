#include "meanmap/hsic.hpp"

#include "casters.hpp"
#include "meanmap/joint.hpp"

namespace meanmap::python {

namespace {

auto fields_of(const Hsic& result) {
  return std::tuple(result.biased, result.unbiased, result.normalised, result.null_mean,
                    result.null_variance, result.debiased);
}

template <class T> void bind_dhsic(py::module_& module) {
  module.def(
      "dhsic_permutations",
      [](Span<const T> grams, Index variables, Index kernels, const Shuffles& shuffles, Index count,
         std::uint64_t seed, const Control& control) {
        return as_tuple(
            dhsic_permutations<T>(grams, variables, kernels, shuffles, {count, seed}, control));
      },
      WithoutGil());
}

} // namespace

void bind_hsic(py::module_& module) {
  module.def(
      "hsic",
      [](const Kernel& x_kernel, const Kernel& y_kernel, const Sample& both, bool single,
         const Control& control) {
        return fields_of(hsic(x_kernel, y_kernel, both, precision(single), control));
      },
      WithoutGil());
  module.def(
      "hsic_share",
      [](const Kernel& x_kernel, const Kernel& y_kernel, std::array<double, 2> constants,
         const Sample& a, const std::optional<Sample>& b, bool single, const Control& control) {
        HsicShare share = hsic_share(x_kernel, y_kernel, constants, a, b ? &*b : nullptr,
                                     precision(single), control);
        return std::tuple(share.products, Array{std::move(share.a_sums)},
                          Array{std::move(share.b_sums)}, Array{std::move(share.diagonal)});
      },
      WithoutGil());
  module.def(
      "hsic_margins",
      [](Span<const double> diagonal, Span<const double> sums) {
        return hsic_margins(diagonal, sums);
      },
      WithoutGil());
  module.def("hsic_from_totals", [](std::array<double, 3> products, const HsicMargins& margins,
                                    std::array<double, 2> constants, bool single) {
    return fields_of(hsic_from_totals(products, margins, constants, precision(single)));
  });
  module.def(
      "hsic_permutations",
      [](const std::vector<Kernel>& x_kernels, const std::vector<Kernel>& y_kernels,
         const Sample& both, const Shuffles& shuffles, Index count, std::uint64_t seed,
         bool rounded, const Control& control) {
        const auto resample = rounded ? hsic_rounded_permutations : hsic_permutations;
        return as_tuple(resample(x_kernels, y_kernels, both, shuffles, {count, seed}, control));
      },
      WithoutGil());
  module.def(
      "hsic_feature_permutations",
      [](Span<const double> x, const std::vector<Index>& widths, Span<const double> y,
         const std::vector<Index>& y_widths, const Shuffles& shuffles, Index count,
         std::uint64_t seed, const Control& control) {
        return as_tuple(
            hsic_feature_permutations(x, widths, y, y_widths, shuffles, {count, seed}, control));
      },
      WithoutGil());
  module.def(
      "hsic_pile_permutations",
      [](const std::vector<std::pair<Span<const double>, Index>>& covariances,
         const std::vector<Index>& x_widths, const std::vector<Index>& y_widths,
         Span<const Index> permutations, const Control& control) {
        std::vector<PileCovariances> deals;
        deals.reserve(covariances.size());
        for (const auto& [values, piles] : covariances) {
          deals.push_back({values, piles, x_widths, y_widths});
        }
        return as_tuple(hsic_pile_permutations(deals, permutations, control));
      },
      WithoutGil());
  bind_dhsic<double>(module);
  bind_dhsic<float>(module);
  module.def(
      "hsic_sign_flips",
      [](Span<const double> x, const std::vector<Index>& widths, Span<const double> y,
         Span<const Index> unit_of_row, Span<const double> inflation, Index count,
         std::uint64_t seed, const Control& control) {
        return as_tuple(
            hsic_sign_flips(x, widths, y, unit_of_row, inflation, {count, seed}, control));
      },
      WithoutGil());
}

} // namespace meanmap::python
