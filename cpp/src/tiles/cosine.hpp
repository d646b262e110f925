// The profile of random Fourier features.
#pragma once

#include "tiles/dual.hpp"

namespace meanmap::simd {

/// cos(2πt), to the accuracy of float32 in either precision.
template <class T> Batch<T> cosine_of_turns(Batch<T> t) {
  // A Chebyshev fit in the square of the fraction, with an error of 1e-8.
  constexpr std::array kFit{6.5277059629,  -25.9668846126, 60.1674297919, -85.4501134275,
                            64.9391159283, -19.7392044666, 0.999999988945};
  constexpr double kRounder = 3.0 * (Word<T>{1} << (kMantissaBits<T> - 1U));
  const Batch<T> fraction = min(max(t - ((t + kRounder) - kRounder), -0.5), 0.5);
  return polynomial(fraction * fraction, kFit);
}

template <class T> Dual<T> cosine_of_turns(Dual<T> t) {
  return {cosine_of_turns(t.value),
          t.slope * cosine_of_turns(t.value + 0.25) * (2 * std::numbers::pi)};
}

} // namespace meanmap::simd
