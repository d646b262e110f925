#include "resampling/permutations.hpp"

#include <utility>

namespace meanmap {
namespace {

/// Whether the starts cut 0, ..., total - 1 into runs, none of them empty.
bool covers(std::span<const Index> starts, Index total) {
  return !starts.empty() && starts.front() == 0 && starts.back() == total &&
         std::ranges::adjacent_find(starts, std::greater_equal{}) == starts.end();
}

} // namespace

Permutations::Permutations(const Shuffles& shuffles, const Resamples& resamples)
    : shuffles_(shuffles), random_(resamples.seed) {
  require(resamples.count > 0, "there must be at least one resample");
  require(
      covers(shuffles.unit_starts, rows()) &&
          covers(shuffles.class_starts, std::ssize(shuffles.unit_starts) - 1) &&
          std::ranges::all_of(shuffles.rows, [&](Index row) { return row >= 0 && row < rows(); }),
      "the units must cover the rows, and the classes the units");
  double distinct = 1;
  for (std::size_t c = 0; c + 1 < shuffles.class_starts.size(); ++c) {
    for (Index k = shuffles.class_starts[c + 1] - shuffles.class_starts[c];
         k > 1 && distinct < 1e15; --k) {
      distinct *= real(k);
    }
  }
  enumerated_ = distinct <= real(resamples.count);
  count_ = enumerated_ ? static_cast<Index>(distinct) : resamples.count + 1;
}

std::vector<Index> Permutations::operator[](Index number) const {
  const auto [order, unit_starts, class_starts] = shuffles_;
  std::vector<Index> partner(unit_starts.size() - 1);
  std::iota(partner.begin(), partner.end(), 0);
  // Fisher and Yates' shuffle. To enumerate, its choices are the digits of the number.
  const bool drawn = !enumerated_ && number > 0;
  Random random = random_.branch(number);
  for (std::size_t c = 0; c + 1 < class_starts.size(); ++c) {
    for (Index u = class_starts[c], left = class_starts[c + 1] - u; left > 1; ++u, --left) {
      const Index choice = drawn ? random.below(left) : std::exchange(number, number / left) % left;
      std::swap(partner[u], partner[u + choice]);
    }
  }
  std::vector<Index> source(rows());
  for (Index u = 0; u < std::ssize(partner); ++u) {
    const Index last = unit_starts[partner[u] + 1] - 1;
    for (Index at = unit_starts[u], from = unit_starts[partner[u]]; at < unit_starts[u + 1];
         ++at, ++from) {
      source[order[at]] = order[std::min(from, last)];
    }
  }
  return source;
}

} // namespace meanmap
