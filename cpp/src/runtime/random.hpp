// Counter-based random numbers: any stream can be opened from the seed and its name alone.
#pragma once

#include "meanmap/sample.hpp"

namespace meanmap {

/// SplitMix64's finaliser, a bijection in which every input bit reaches every output bit.
constexpr std::uint64_t mix(std::uint64_t z) {
  z = (z ^ (z >> 30U)) * 0xbf58476d1ce4e5b9U;
  z = (z ^ (z >> 27U)) * 0x94d049bb133111ebU;
  return z ^ (z >> 31U);
}

class Random {
public:
  explicit Random(std::uint64_t seed) : key_(mix(seed + kGolden)) {}

  /// An independent stream, the same however much of this one was used.
  [[nodiscard]] Random branch(Index name) const {
    return Random(key_ ^ mix(static_cast<std::uint64_t>(name) + kGolden));
  }

  std::uint64_t bits() { return mix(key_ + (kGolden * ++counter_)); }

  /// Uniform on the open interval (0, 1).
  double uniform() { return (static_cast<double>(bits() >> 12U) + 0.5) * 0x1p-52; }

  /// Uniform on 0, ..., n - 1, to within n / 2^64.
  Index below(Index n) { return static_cast<Index>((static_cast<__uint128_t>(bits()) * n) >> 64U); }

  /// How many of `marked` items among `total` fall in a random subset of `drawn`.
  Index hypergeometric(Index total, Index marked, Index drawn);

private:
  static constexpr std::uint64_t kGolden = 0x9e3779b97f4a7c15U;

  std::uint64_t key_;
  std::uint64_t counter_ = 0;
};

} // namespace meanmap
