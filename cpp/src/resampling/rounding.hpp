// Kernel values as small whole numbers, whose sums are exact and take few loads.
#pragma once

#include "meanmap/resampling.hpp"
#include "tiles/tiler.hpp"

#include <array>
#include <numbers>

namespace meanmap {

using Short = std::int16_t;

/// The steps for a largest value. No simple fraction of them lies halfway between whole numbers,
/// where last bits would decide.
constexpr double kUnevenSteps = kRoundedSteps - std::numbers::inv_pi;

/// By value: in an `omp simd` loop, Clang's lanes can share the temporary that std::max refers to.
inline double larger(double a, double b) { return a < b ? b : a; }

/// The nearest whole number, up to kRoundedSteps either way.
inline Short nearest_step(double steps) {
  constexpr double kLimit = kRoundedSteps;
  constexpr double kRounder = 0x3p51; // adding it leaves the nearest whole number in the low bits
  const double above = larger(steps, -kLimit);
  return static_cast<Short>(
      std::bit_cast<std::uint64_t>((kLimit < above ? kLimit : above) + kRounder));
}

/// Rounds tiles of at most 36 × 64 values, one at a time.
class Rounder {
public:
  static constexpr Index kRows = 36;
  static constexpr Index kCols = 64;

  /// The nearest multiples of `step`, up to `steps` of them. Of each 32 columns, numbers j
  /// and j + 16 lie side by side. Their sums are added to `rows` and `cols`.
  template <class T>
  Tile<Short> round(const Tile<T>& tile, double step, Index steps, double* rows, double* cols);

  /// Σ (what rounding changed)² of the last tile, in steps.
  [[nodiscard]] double squared_error() const { return squared_error_; }

private:
  alignas(64) std::array<Short, kRows * kCols> values_;
  double squared_error_ = 0;
};

} // namespace meanmap
