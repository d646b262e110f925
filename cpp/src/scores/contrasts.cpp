// Standardised differences of means, for many features under many splits.
#include "meanmap/scores.hpp"
#include "resampling/rounding.hpp"
#include "resampling/subset_tables.hpp"
#include "runtime/shapes.hpp"

namespace meanmap {
namespace {

using Tables = SubsetTables<Short>;
using Words = simd::Vec<std::int32_t>;

constexpr Index kStrip = Tables::kStrip;
constexpr Index kWords = simd::kLanes<std::int32_t>;
/// A variation below this share of a feature's values is rounding.
constexpr double kConstant = 1e-9;

using Row = std::array<double, kStrip>;

/// Up to kStrip features, rounded, with the moments of their sums over the marked side.
class Strip {
public:
  Strip(const double* values, Index stride, Index width, const Splits& splits, Index units,
        bool flipped)
      : rounded_(round_up(units, Tables::kRows) * kStrip) {
    const auto for_each_stratum = [&](auto visit) {
      Index first = 0;
      for (const Splits::Stratum& stratum : splits.strata) {
        Row mean{};
        for (Index i = first; i < first + stratum.units; ++i) {
          add({values + i * stride, static_cast<std::size_t>(width)}, mean.data());
        }
        std::ranges::for_each(mean, [&](double& sum) { sum /= real(stratum.units); });
        if (stratum.marked > 0 && stratum.marked < stratum.units) { // else nothing moves
          visit(first, stratum, mean);
        }
        first += stratum.units;
      }
    };
    Row reach{};
    Row size{};
    for_each_stratum([&](Index first, Splits::Stratum stratum, const Row& mean) {
      for (Index i = first; i < first + stratum.units; ++i) {
        for (Index j = 0; j < width; ++j) {
          reach[j] = std::max(reach[j], std::abs(values[i * stride + j] - mean[j]));
          size[j] = std::max(size[j], std::abs(values[i * stride + j]));
        }
      }
    });
    Row scale{};
    for (Index j = 0; j < width; ++j) {
      scale[j] =
          reach[j] > kConstant * size[j] && std::isnormal(reach[j]) ? kUnevenSteps / reach[j] : 0;
    }
    for_each_stratum([&](Index first, Splits::Stratum stratum, const Row& mean) {
      Row sums{};
      Row squares{};
      for (Index i = first; i < first + stratum.units; ++i) {
        for (Index j = 0; j < width; ++j) {
          const Short value = nearest_step((values[i * stride + j] - mean[j]) * scale[j]);
          rounded_[i * kStrip + j] = value;
          sums[j] += value;
          squares[j] += value * value;
        }
      }
      const double n = real(stratum.units);
      const double m = flipped ? n - real(stratum.marked) : real(stratum.marked);
      for (Index j = 0; j < width; ++j) {
        means_[j] += m * sums[j] / n;
        variances_[j] += m * (n - m) / (n * (n - 1)) * (squares[j] - sums[j] * sums[j] / n);
      }
    });
  }

  /// The standardised sums over the marked side: a row for each feature, by labelling.
  [[nodiscard]] std::vector<double> resample(const Labels& labels) const {
    const Index count = labels.count();
    std::vector<std::int32_t> sums(count * kStrip); // the even features, and then the odd ones
    Tables tables(labels);
    for (Index first = 0; first < std::ssize(rounded_) / kStrip; first += Tables::kRows) {
      tables.build(first, [&](Index i, Index v) {
        return simd::load(&rounded_[(first + i) * kStrip + v * simd::kLanes<Short>]);
      });
      tables.look_up([out = sums.data()](Index b, const auto& columns) {
        simd::unroll<Tables::kVectors>([&](Index v) {
          const auto both = std::bit_cast<Words>(columns[v]);
          std::int32_t* even = out + b * kStrip + v * kWords;
          simd::store(even, simd::load(even) + (both << 16 >> 16));
          simd::store(even + kStrip / 2, simd::load(even + kStrip / 2) + (both >> 16));
        });
      });
    }
    std::vector<double> scores(kStrip * count);
    for (Index j = 0; j < kStrip; ++j) {
      const double factor = varies(j) ? 1 / std::sqrt(variances_[j]) : 0;
      for (Index b = 0; b < count; ++b) {
        scores[j * count + b] =
            (sums[b * kStrip + j / 2 + j % 2 * (kStrip / 2)] - means_[j]) * factor;
      }
    }
    return scores;
  }

  [[nodiscard]] bool varies(Index j) const { return variances_[j] > 0; }

private:
  std::vector<Short> rounded_;
  Row means_{};
  Row variances_{};
};

} // namespace

Contrasts largest_contrasts(std::span<const double> features, std::span<const Index> widths,
                            std::span<const double> penalties, const Splits& splits,
                            const Resamples& resamples, const Control& control) {
  constexpr double kNone = -std::numeric_limits<double>::infinity();
  const Index width = total_width(widths);
  const Index units = std::ssize(features) / width;
  require(has_shape(features, units, width) && std::ssize(penalties) == width,
          "the features and penalties must have a column for each that the widths count");
  require(splits.unit_of_row.empty(), "the units must be the rows of the splits");
  require(units / 2 * kRoundedSteps < std::numeric_limits<std::int32_t>::max(),
          "there are too many units");
  require(std::ranges::all_of(features, [](double value) { return std::abs(value) < 1e150; }),
          "the features must be finite");
  const DrawnLabels drawn = draw_labels(splits, units, 0, units, resamples, control);
  const Labels labels(drawn.bits, drawn.marked, units);
  const Index count = labels.count();
  Index from_x = 0;
  for (const Splits::Stratum& stratum : splits.strata) {
    from_x += stratum.marked;
  }
  const bool flipped = from_x != labels.marked(0);
  std::vector<Index> family_of;
  for (Index family = 0; family < std::ssize(widths); ++family) {
    family_of.insert(family_of.end(), widths[family], family);
  }

  Contrasts found{std::vector(widths.size() * count, kNone), std::vector<double>(width),
                  drawn.enumerated};
  Job job(control, real(width));
  job.reduce(
      ceil_div(width, kStrip), 0.005 * real(width * units) * real(count + 1000),
      [&](Index piece, int) {
        const Index first = piece * kStrip;
        const Index taken = std::min(kStrip, width - first);
        const Strip strip(features.data() + first, width, taken, splits, units, flipped);
        std::vector<double> scores = strip.resample(labels);
        for (Index j = 0; j < taken; ++j) {
          found.observed[first + j] = flipped ? -scores[j * count] : scores[j * count];
          std::for_each_n(&scores[j * count], count, [&](double& z) {
            z = strip.varies(j) ? z * z / 2 - penalties[first + j] : kNone;
          });
        }
        job.advance(real(taken));
        return scores;
      },
      [&](Index piece, const std::vector<double>& values) {
        for (Index j = piece * kStrip; j < std::min(width, (piece + 1) * kStrip); ++j) {
          const auto own = std::span(found.largest).subspan(family_of[j] * count, count);
          std::ranges::transform(own, std::span(values).subspan(j % kStrip * count), own.begin(),
                                 std::ranges::max);
        }
      },
      std::clamp<Index>((Index{1} << 14) / count, 1, 16));
  return found;
}

} // namespace meanmap
