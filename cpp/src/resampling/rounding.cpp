#include "resampling/rounding.hpp"

namespace meanmap {
namespace {

using simd::load;
using simd::splat;
using simd::unroll;
using Floats = simd::Vec<float>;

constexpr Index kLanes = simd::kLanes<float>;

/// One vector of values, in steps. Doubles are scaled first, as they may not fit a float.
Floats in_steps(const float* values, double scale) {
  return load(values) * static_cast<float>(scale);
}

Floats in_steps(const double* values, double scale) {
  simd::VectorOf<double, 2 * simd::kBytes>::type wide;
  std::memcpy(&wide, values, sizeof wide);
  return __builtin_convertvector(wide * scale, Floats);
}

} // namespace

template <class T>
[[gnu::flatten]] Tile<Short> Rounder::round(const Tile<T>& tile, double step, Index steps,
                                            double* rows, double* cols) {
  const Floats limit = splat(static_cast<float>(steps));
  constexpr float kRounder = 0x3p22F; // adding it leaves the nearest whole number in the low bits
  const double scale = 1 / step;
  std::array<Floats, kRows> row_sums{};
  std::array<float, kCols> column_sums{};
  Floats squares{};
  for (Index strip = 0; strip < tile.cols; strip += 32) {
    for (Index j = strip; j < strip + 16; j += kLanes) {
      std::array<Floats, 2> sums{};
      std::array<Floats, 2> errors{};
      for (Index i = 0; i < tile.rows; ++i) {
        std::array<simd::Bits<float>, 2> bits{};
        unroll<2>([&](Index half) {
          const Index at = j + 16 * half;
          const Floats exact = at < tile.stride ? in_steps(tile[i] + at, scale) : Floats{};
          const Floats shifted = simd::min(simd::max(exact, -limit), limit) + kRounder;
          const Floats rounded = shifted - kRounder;
          errors[half] += (exact - rounded) * (exact - rounded);
          sums[half] += rounded;
          row_sums[i] += rounded;
          bits[half] = std::bit_cast<simd::Bits<float>>(shifted);
        });
        simd::store(&values_[i * kCols + 2 * j - strip],
                    std::bit_cast<simd::Vec<Short>>((bits[0] & 0xffffU) | (bits[1] << 16U)));
      }
      unroll<2>([&](Index half) { simd::store(&column_sums[j + 16 * half], sums[half]); });
      squares += errors[0] + errors[1];
    }
  }
  for (Index i = 0; i < tile.rows; ++i) {
    rows[i] += simd::sum(row_sums[i]);
  }
  for (Index j = 0; j < tile.cols; ++j) {
    cols[j] += column_sums[j];
  }
  squared_error_ = simd::sum(squares);
  return {tile.row, tile.col, tile.rows, tile.cols, kCols, values_.data()};
}

template Tile<Short> Rounder::round(const Tile<float>&, double, Index, double*, double*);
template Tile<Short> Rounder::round(const Tile<double>&, double, Index, double*, double*);

} // namespace meanmap
