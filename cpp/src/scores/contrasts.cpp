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
constexpr Index kBatch = 8192; // labellings whose sums are held at once

using Row = std::array<double, kStrip>;

/// Up to kStrip features, rounded, with the moments of their sums over the marked side.
class Strip {
public:
  Strip(std::vector<Row> rows, const Splits& splits, bool flipped)
      : rounded_(round_up(std::ssize(rows), Tables::kRows) * kStrip) {
    Row size{};
    Row reach{};
    for_each_stratum(rows, splits, [&](std::span<Row> own, Index) { centre(own, size, reach); });
    Row scale{};
    for (Index j = 0; j < kStrip; ++j) {
      require(size[j] < 1e150, "the features must be finite");
      scale[j] = reach[j] > kConstant * size[j] + 1e-150 ? kUnevenSteps / reach[j] : 0;
    }
    for_each_stratum(rows, splits, [&](std::span<Row> own, Index from_x) {
      const Index marked = flipped ? std::ssize(own) - from_x : from_x;
      round(own, scale, real(marked), &rounded_[(own.data() - rows.data()) * kStrip]);
    });
  }

  /// The standardised sums over the marked side: a row for each feature, by labelling. There are
  /// none if all are constant.
  [[nodiscard]] std::vector<double> resample(const Labels& labels) const {
    if (std::ranges::max(variances_) <= 0) {
      return {};
    }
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
  /// Those with both sides. In the others nothing moves.
  template <class Visit>
  static void for_each_stratum(std::span<Row> rows, const Splits& splits, Visit visit) {
    for (const auto [units, marked] : splits.strata) {
      if (marked > 0 && marked < units) {
        visit(rows.first(units), marked);
      }
      rows = rows.subspan(units);
    }
  }

  /// Subtracts the means, and keeps the largest magnitudes from before and after.
  static void centre(std::span<Row> rows, Row& size, Row& reach) {
    Row sums{};
    for (const Row& row : rows) {
      add(row, sums.data());
    }
    const double share = 1 / real(std::ssize(rows));
    Row before = size;
    Row after = reach;
    for (Row& row : rows) {
#pragma omp simd
      for (Index j = 0; j < kStrip; ++j) {
        before[j] = larger(before[j], std::abs(row[j]));
        row[j] -= sums[j] * share;
        after[j] = larger(after[j], std::abs(row[j]));
      }
    }
    size = before;
    reach = after;
  }

  /// One stratum. Its marked sum has the moments of a sample without replacement.
  void round(std::span<const Row> rows, const Row& scale, double m, Short* out) {
    Row sums{};
    Row squares{};
    for (const Row& row : rows) {
#pragma omp simd
      for (Index j = 0; j < kStrip; ++j) {
        out[j] = nearest_step(row[j] * scale[j]);
        sums[j] += out[j];
        squares[j] += out[j] * out[j];
      }
      out += kStrip;
    }
    const double n = real(std::ssize(rows));
    for (Index j = 0; j < kStrip; ++j) {
      means_[j] += m * sums[j] / n;
      variances_[j] += m * (n - m) / (n * (n - 1)) * (squares[j] - sums[j] * sums[j] / n);
    }
  }

  std::vector<Short> rounded_;
  Row means_{};
  Row variances_{};
};

struct Piece {
  Index family;
  Index first; ///< among the features of all families
  Index width;
  Index stride;
  const double* values;

  [[nodiscard]] std::vector<Row> rows(Index units) const {
    std::vector<Row> all(units);
    for (Index i = 0; i < units; ++i) {
      std::copy_n(values + i * stride, width, all[i].begin());
    }
    return all;
  }
};

std::vector<Piece> cut_into_strips(std::span<const std::span<const double>> families, Index units,
                                   Index features) {
  std::vector<Piece> pieces;
  Index before = 0;
  for (Index family = 0; family < std::ssize(families); ++family) {
    const Index width = std::ssize(families[family]) / units;
    require(has_shape(families[family], units, width), "each family needs a row for each unit");
    for (Index j = 0; j < width; j += kStrip) {
      pieces.push_back(
          {family, before + j, std::min(kStrip, width - j), width, &families[family][j]});
    }
    before += width;
  }
  require(before == features, "each feature needs a penalty");
  return pieces;
}

} // namespace

Contrasts largest_contrasts(std::span<const std::span<const double>> families,
                            std::span<const double> penalties, const Splits& splits,
                            const Resamples& resamples, const Control& control) {
  constexpr double kNone = -std::numeric_limits<double>::infinity();
  constexpr Index kMostUnits = std::numeric_limits<std::int32_t>::max() / kRoundedSteps;
  Index units = 0;
  Index from_x = 0;
  for (const auto [size, marked] : splits.strata) {
    require(marked >= 0 && marked <= size && size <= kMostUnits - units,
            "a stratum marks more units than it has, or there are too many");
    units += size;
    from_x += marked;
  }
  require(splits.unit_of_row.empty() && units > 0, "the units must be the rows of the splits");
  const std::vector<Piece> pieces = cut_into_strips(families, units, std::ssize(penalties));
  const DrawnLabels drawn = draw_labels(splits, units, 0, units, resamples, control);
  const Labels labels(drawn.bits, drawn.marked, units);
  const Index count = labels.count();
  const bool flipped = from_x != labels.marked(0);

  Contrasts found{std::vector(families.size() * count, kNone),
                  std::vector<double>(penalties.size()), drawn.enumerated};
  Job job(control, real(std::ssize(pieces)));
  job.reduce(
      std::ssize(pieces), 0.005 * real(std::ssize(pieces) * kStrip * units) * real(count + 1000),
      [&](Index which, int) {
        const Piece& piece = pieces[which];
        const Strip strip(piece.rows(units), splits, flipped);
        std::vector<double> largest(count, kNone);
        for (Index first = 0; first < count; first += kBatch) {
          const Index taken = std::min(kBatch, count - first);
          const std::vector<double> scores = strip.resample(labels.part(first, taken));
          for (Index j = 0; j < piece.width && !scores.empty(); ++j) {
            const double* z = &scores[j * taken];
            if (first == 0) {
              found.observed[piece.first + j] = flipped ? -z[0] : z[0];
            }
            for (Index b = 0; b < taken && strip.varies(j); ++b) {
              double& own = largest[first + b];
              own = std::max(own, z[b] * z[b] / 2 - penalties[piece.first + j]);
            }
          }
          job.advance(real(taken) / real(count));
        }
        return largest;
      },
      [&](Index which, const std::vector<double>& largest) {
        const auto own = std::span(found.largest).subspan(pieces[which].family * count, count);
        std::ranges::transform(own, largest, own.begin(), std::ranges::max);
      });
  return found;
}

} // namespace meanmap
