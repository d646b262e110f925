// Quantiles of the distances within a sample.
#include "meanmap/gram.hpp"
#include "tiles/engine.hpp"

#include <numeric>

namespace meanmap {
namespace {

/// Order statistics of positive doubles, whose bits order like integers.
/// Counting the leading bits first leaves a small share of the values to select from.
class Ranks {
public:
  explicit Ranks(std::vector<std::vector<double>> parts) : parts_(std::move(parts)) {
    std::uint64_t most = 0;
    for_each([&](double value) {
      least_ = std::min(least_, std::bit_cast<std::uint64_t>(value));
      most = std::max(most, std::bit_cast<std::uint64_t>(value));
    });
    shift_ = std::max(static_cast<int>(std::bit_width(most - least_)) - kBits, 0);
    for_each([&](double value) { ++below_[bucket(value) + 1]; });
    std::partial_sum(below_.begin(), below_.end(), below_.begin());
  }

  [[nodiscard]] Index size() const { return below_.back(); }

  /// Interpolates linearly between neighbouring ranks, as NumPy does.
  [[nodiscard]] double quantile(double level, bool roots) const {
    const double position = level * real(size() - 1);
    const auto low = static_cast<Index>(position);
    const Index high = std::min(low + 1, size() - 1);
    const auto bucket_of = [&](Index rank) {
      return std::ranges::upper_bound(below_, rank) - below_.begin() - 1;
    };
    const Index first = bucket_of(low);
    const auto span = static_cast<std::uint64_t>(bucket_of(high) - first);
    std::vector<double> near;
    for_each([&](double value) {
      if (const auto past = static_cast<std::uint64_t>(bucket(value) - first); past <= span) {
        near.push_back(value);
      }
    });
    const auto at = [&](Index rank) {
      const auto nth = near.begin() + (rank - below_[first]);
      std::ranges::nth_element(near, nth);
      return roots ? std::sqrt(*nth) : *nth;
    };
    return std::lerp(at(low), at(high), position - real(low));
  }

private:
  static constexpr int kBits = 10;

  template <class Visit> void for_each(Visit visit) const {
    for (const std::vector<double>& part : parts_) {
      std::ranges::for_each(part, visit);
    }
  }

  [[nodiscard]] Index bucket(double value) const {
    return static_cast<Index>((std::bit_cast<std::uint64_t>(value) - least_) >> shift_);
  }

  std::vector<std::vector<double>> parts_;
  std::vector<Index> below_ = std::vector<Index>((1U << kBits) + 1);
  std::uint64_t least_ = ~std::uint64_t{0};
  int shift_ = 0;
};

} // namespace

std::vector<double> positive_quantiles(const Kernel& kernel, const Sample& x, bool roots,
                                       std::span<const double> levels, const Control& control) {
  require(std::ranges::all_of(levels, [](double level) { return level >= 0 && level <= 1; }),
          "levels must lie in [0, 1]");
  const Block all = Block::within(Rows::all(x));
  Engine<double> engine(kernel, x, x, control, all.pairs());
  std::vector<std::vector<double>> parts;
  engine.reduce(
      engine.partition({all}),
      [](const Block& block, Tiler<double>& tiler) {
        std::vector<double> positive;
        positive.reserve(static_cast<std::size_t>(block.pairs()));
        tiler.sweep(block, {}, [&] {
          const Tile<double> tile = tiler.evaluate();
          std::copy_if(tile.values, tile[tile.rows], std::back_inserter(positive),
                       [](double value) { return value > 0; });
        });
        return positive;
      },
      [&](const Block&, std::vector<double>& positive) { parts.push_back(std::move(positive)); });

  const Ranks ranks(std::move(parts));
  std::vector<double> quantiles;
  if (ranks.size() > 0) {
    std::ranges::transform(levels, std::back_inserter(quantiles),
                           [&](double level) { return ranks.quantile(level, roots); });
  }
  return quantiles;
}

} // namespace meanmap
