// Each scale looks at places half a window apart, or closer, so an arrangement costs O(rows).
#include "meanmap/monitoring.hpp"
#include "runtime/job.hpp"
#include "runtime/random.hpp"
#include "runtime/shapes.hpp"
#include "tiles/simd.hpp"

#include <bit>

namespace meanmap {
namespace {

constexpr Index kLanes = simd::kLanes<float>;
constexpr Index kFewestPlaces = 64;

/// Rows of a whole number of vectors.
struct Padded {
  float* values;
  Index width;

  float* operator[](Index row) const { return values + row * width; }
};

/// Row t of `sums` becomes the sum of the first t rows in `order`.
void cumulate(Padded features, std::span<const Index> order, Padded sums) {
  std::fill_n(sums[0], sums.width, 0.0F);
  for (Index t = 0; t < std::ssize(order); ++t) {
    for (Index j = 0; j < sums.width; j += kLanes) {
      simd::store(sums[t + 1] + j, simd::load(sums[t] + j) + simd::load(features[order[t]] + j));
    }
  }
}

double contrast(Padded sums, Index first, Index place, Index stop) {
  const auto left = static_cast<float>(place - first);
  const auto right = static_cast<float>(stop - place);
  simd::Vec<float> squares{};
  for (Index j = 0; j < sums.width; j += kLanes) {
    const auto middle = simd::load(sums[place] + j);
    const auto gap = right * (middle - simd::load(sums[first] + j)) -
                     left * (simd::load(sums[stop] + j) - middle);
    squares += gap * gap;
  }
  return simd::sum(squares) / (left * right * (left + right));
}

/// The largest contrast at one scale, and its place.
std::pair<double, Index> scan(Padded sums, Index rows, Index window) {
  const Index stride = std::max<Index>(std::min(window / 2, rows / kFewestPlaces), 1);
  std::pair<double, Index> best{0, 1};
  for (Index place = stride; place < rows; place += stride) {
    const double value =
        contrast(sums, std::max<Index>(place - window, 0), place, std::min(place + window, rows));
    if (value > best.first) {
      best = {value, place};
    }
  }
  return best;
}

} // namespace

Scan scan_changes(std::span<const double> features, Index rows, const Resamples& resamples,
                  const Control& control) {
  require(rows > 1 && !features.empty() && std::ssize(features) % rows == 0 &&
              resamples.count > 0 && resamples.count < Index{1} << 30,
          "a scan needs two rows of features, and a moderate number of resamples");
  const Index given = std::ssize(features) / rows;
  const Index width = round_up(given, kLanes);
  const Index scales = std::bit_width(static_cast<std::uint64_t>(rows - 1));
  const Index arrangements = resamples.count + 1;
  std::vector<float> values(rows * width);
  const Padded padded{values.data(), width};
  for (Index i = 0; i < rows; ++i) {
    std::ranges::transform(features.subspan(i * given, given), padded[i],
                           [](double value) { return static_cast<float>(value); });
  }

  Scan found{std::vector<double>(scales * arrangements), std::vector<Index>(scales)};
  const Random all(resamples.seed);
  Job job(control, real(arrangements));
  std::vector<Buffer<float>> scratch(job.threads());
  job.for_each(arrangements, real(arrangements) * real(rows * width),
               [&](Index number, int worker) {
                 std::vector<Index> order(rows);
                 std::iota(order.begin(), order.end(), 0);
                 Random random = all.branch(number);
                 for (Index i = 0; number > 0 && i + 1 < rows; ++i) {
                   std::swap(order[i], order[i + random.below(rows - i)]);
                 }
                 const Padded sums{scratch[worker].reserve((rows + 1) * width), width};
                 cumulate(padded, order, sums);
                 for (Index scale = 0; scale < scales; ++scale) {
                   const auto [value, place] = scan(sums, rows, Index{1} << scale);
                   found.largest[scale * arrangements + number] = value;
                   if (number == 0) {
                     found.places[scale] = place;
                   }
                 }
                 job.advance(1);
               });
  return found;
}

} // namespace meanmap
