// ‖Fᵀ G[π]‖² / n² for every rearrangement π, with several side by side in one matrix product.
#include "linalg/linalg.hpp"
#include "meanmap/hsic.hpp"
#include "resampling/permutations.hpp"
#include "runtime/job.hpp"
#include "runtime/shapes.hpp"

namespace meanmap {
namespace {

constexpr Index kRows = 256;

/// Fᵀ [G[π_first], G[π_first + 1], ...] for `count` rearrangements.
Matrix cross_products(In f, In g, const Permutations& permutations, Index first, Index count,
                      Job& job) {
  std::vector<std::vector<Index>> sources;
  for (Index b = first; b < first + count; ++b) {
    sources.push_back(permutations[b]);
  }
  Matrix products(f.cols, count * g.cols);
  Matrix moved(kRows, count * g.cols);
  for (Index top = 0; top < f.rows; top += kRows) {
    const Index rows = std::min(kRows, f.rows - top);
    for (Index i = 0; i < rows; ++i) {
      for (Index b = 0; b < count; ++b) {
        std::copy_n(&g(sources[b][top + i], 0), g.cols, &moved(i, b * g.cols));
      }
    }
    add_product(products.view(), f.middle_rows(top, rows).transposed(),
                moved.view().middle_rows(0, rows));
    job.poll();
  }
  return products;
}

} // namespace

Resampled hsic_feature_permutations(std::span<const double> x, std::span<const Index> widths,
                                    std::span<const double> y, const Shuffles& shuffles,
                                    const Resamples& resamples, const Control& control) {
  const Index width = std::ssize(y) / std::max<Index>(std::ssize(shuffles.rows), 1);
  return hsic_feature_permutations(x, widths, y, {&width, 1}, shuffles, resamples, control);
}

Resampled hsic_feature_permutations(std::span<const double> x, std::span<const Index> widths,
                                    std::span<const double> y, std::span<const Index> y_widths,
                                    const Shuffles& shuffles, const Resamples& resamples,
                                    const Control& control) {
  const Permutations permutations(shuffles, resamples);
  const Index n = permutations.rows();
  const Index count = permutations.count();
  const Index width = total_width(widths);
  require(n > 0 && has_shape(x, n, width) && has_shape(y, n, total_width(y_widths)),
          "the features must have a row for each row that is shuffled");
  const In f{x.data(), n, width, width};
  const In g{y.data(), n, std::ssize(y) / n, std::ssize(y) / n};

  Resampled result{
      std::vector<double>(widths.size() * y_widths.size() * count), {}, permutations.enumerated()};
  const Index batch = std::min<Index>(ceil_div(96, g.cols), 16);
  Job job(control, real(count));
  job.for_each(ceil_div(count, batch), 0.05 * real(count * n) * real((width + 50) * g.cols),
               [&](Index piece, int) {
                 const Index first = piece * batch;
                 const Index taken = std::min(batch, count - first);
                 const Matrix products = cross_products(f, g, permutations, first, taken, job);
                 for (Index k = 0, j = 0; k < std::ssize(widths); ++k) {
                   for (const Index end = j + widths[k]; j < end; ++j) {
                     const double* row = &products.view()(j, 0);
                     for (Index b = first; b < first + taken; ++b) {
                       for (Index l = 0; l < std::ssize(y_widths); row += y_widths[l++]) {
                         result.statistics[(k * y_widths.size() + l) * count + b] +=
                             dot({row, static_cast<std::size_t>(y_widths[l])}, row) /
                             (real(n) * real(n));
                       }
                     }
                   }
                 }
                 job.advance(real(taken));
               });
  return result;
}

} // namespace meanmap
