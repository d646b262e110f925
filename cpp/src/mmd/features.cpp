// The unbiased MMD² of every labelling, for kernels that are dot products of explicit features.
#include "linalg/linalg.hpp"
#include "meanmap/mmd.hpp"
#include "resampling/labels.hpp"
#include "runtime/shapes.hpp"

namespace meanmap {
namespace {

constexpr Index kLabellings = 96;
constexpr Index kRows = 256;

/// Neighbouring kernels, wide enough together for a matrix product to run at speed.
struct Band {
  Index first_kernel;
  Index kernels;
  Index first_column;
  Index columns;
};

std::vector<Band> cut_into_bands(std::span<const Index> widths) {
  std::vector<Band> bands;
  Index column = 0;
  for (Index k = 0; k < std::ssize(widths); column += widths[k++]) {
    if (bands.empty() || bands.back().columns >= 192) {
      bands.push_back({k, 0, column, 0});
    }
    ++bands.back().kernels;
    bands.back().columns += widths[k];
  }
  return bands;
}

/// A band's features less their means, and then for each kernel the squared norm of those.
Matrix centred_with_norms(In features, std::span<const Index> widths, double* rounding) {
  std::vector<double> totals(features.cols);
  for (Index i = 0; i < features.rows; ++i) {
    add({&features(i, 0), totals.size()}, totals.data());
  }
  Matrix centred(features.rows, features.cols + std::ssize(widths));
  for (Index i = 0; i < features.rows; ++i) {
    for (Index k = 0, j = 0; k < std::ssize(widths); ++k) {
      double norm = 0;
      double raw_norm = 0;
      for (const Index end = j + widths[k]; j < end; ++j) {
        centred(i, j) = features(i, j) - totals[j] / real(features.rows);
        norm += centred(i, j) * centred(i, j);
        raw_norm += features(i, j) * features(i, j);
      }
      centred(i, features.cols + k) = norm;
      rounding[k] += kTieRounding * raw_norm / real(features.rows);
    }
  }
  return centred;
}

/// Row b holds the sum of the marked rows of `values`, for `count` labellings from `first`.
Matrix marked_sums(const Labels& labels, Index first, Index count, In values) {
  Matrix sums(count, values.cols);
  Matrix flags(count, kRows);
  for (Index row = 0; row < values.rows; row += kRows) {
    const Index rows = std::min(kRows, values.rows - row);
    for (Index b = 0; b < count; ++b) {
      for (Index i = 0; i < rows; i += 64) {
        const std::uint64_t window = labels.window(first + b, row + i);
        for (unsigned bit = 0; bit < 64; ++bit) {
          flags(b, i + bit) = static_cast<double>((window >> bit) & 1U);
        }
      }
    }
    add_product(sums.view(), flags.view().middle_cols(0, rows), values.middle_rows(row, rows));
  }
  return sums;
}

} // namespace

Resampled mmd2_feature_permutations(std::span<const double> features, std::span<const Index> widths,
                                    const Splits& splits, const Resamples& resamples,
                                    const Control& control) {
  const Index width = total_width(widths);
  require(std::ssize(features) % width == 0,
          "the features must have a column for each that the widths count");
  const In all{features.data(), std::ssize(features) / width, width, width};
  const DrawnLabels drawn = draw_labels(splits, all.rows, 0, all.rows, resamples, control);
  const Labels labels(drawn.bits, drawn.marked, all.rows);
  const Index count = labels.count();
  labels.require_marked(2);
  Job job(control, real(width) * real(count));

  Resampled result{std::vector<double>(widths.size() * count), std::vector<double>(widths.size()),
                   drawn.enumerated};
  for (const Band& band : cut_into_bands(widths)) {
    const auto own_widths = widths.subspan(band.first_kernel, band.kernels);
    const Matrix centred = centred_with_norms(all.middle_cols(band.first_column, band.columns),
                                              own_widths, &result.rounding[band.first_kernel]);
    std::vector<double> all_norms(band.kernels);
    for (Index i = 0; i < all.rows; ++i) {
      add({&centred.view()(i, band.columns), all_norms.size()}, all_norms.data());
    }
    job.for_each(ceil_div(count, kLabellings), 0.05 * real(count * all.rows * (band.columns + 20)),
                 [&](Index piece, int) {
                   const Index first = piece * kLabellings;
                   const Matrix sums = marked_sums(
                       labels, first, std::min(kLabellings, count - first), centred.view());
                   for (Index b = 0; b < sums.view().rows; ++b) {
                     const double m = real(labels.marked(first + b));
                     const double n = real(all.rows) - m;
                     const double* sum = &sums.view()(b, 0);
                     for (Index k = 0; k < band.kernels; sum += own_widths[k++]) {
                       // The features are centred, so the two sides' sums are opposite.
                       const double square =
                           dot({sum, static_cast<std::size_t>(own_widths[k])}, sum);
                       const double norms = sums(b, band.columns + k);
                       result.statistics[(band.first_kernel + k) * count + first + b] =
                           (square - norms) / (m * (m - 1)) +
                           (square - (all_norms[k] - norms)) / (n * (n - 1)) + 2 * square / (m * n);
                     }
                   }
                   job.advance(real(band.columns * sums.view().rows));
                 });
  }
  return result;
}

} // namespace meanmap
