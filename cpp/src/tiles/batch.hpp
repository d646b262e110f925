// Several vectors that step through a formula together, and the functions that profiles need.
//
// A polynomial is one long chain of dependent multiply-adds. Only several chains at once keep the
// multipliers busy.
#pragma once

#include "tiles/simd.hpp"

#include <functional>
#include <limits>
#include <numbers>

namespace meanmap::simd {

template <class T> struct Batch {
  static constexpr Index kVectors = 4;
  static constexpr Index kSize = kVectors * kLanes<T>;

  std::array<Vec<T>, kVectors> vectors;

  Batch() = default;
  /// Implicit, so that formulas mix batches with numbers.
  Batch(double value) { // NOLINT(google-explicit-constructor)
    unroll<kVectors>([&](Index i) { vectors[i] = splat(static_cast<T>(value)); });
  }

  template <class F, class... Batches> static Batch map(F f, const Batches&... arguments) {
    Batch result;
    unroll<kVectors>([&](Index i) { result.vectors[i] = f(arguments.vectors[i]...); });
    return result;
  }

  static Batch load(const T* from) {
    Batch result;
    unroll<kVectors>([&](Index i) { result.vectors[i] = simd::load(from + i * kLanes<T>); });
    return result;
  }

  void store(T* to) const {
    unroll<kVectors>([&](Index i) { simd::store(to + i * kLanes<T>, vectors[i]); });
  }

  using V = Vec<T>;
  friend Batch operator+(Batch a, Batch b) { return map(std::plus{}, a, b); }
  friend Batch operator-(Batch a, Batch b) { return map(std::minus{}, a, b); }
  friend Batch operator*(Batch a, Batch b) { return map(std::multiplies{}, a, b); }
  friend Batch operator/(Batch a, Batch b) { return map(std::divides{}, a, b); }
  friend Batch min(Batch a, Batch b) {
    return map([](V x, V y) { return min(x, y); }, a, b);
  }
  friend Batch max(Batch a, Batch b) {
    return map([](V x, V y) { return max(x, y); }, a, b);
  }
  friend Batch sqrt(Batch a) {
    return map([](V x) { return sqrt(x); }, a);
  }

  friend Batch where_zero(Batch test, Batch then, Batch otherwise) {
    return map([](V t, V x, V y) { return t == 0 ? x : y; }, test, then, otherwise);
  }

  friend bool all_zero(Batch a) {
    auto zero = a.vectors[0] == 0;
    unroll<kVectors>([&](Index i) { zero &= a.vectors[i] == 0; });
    return all(zero);
  }
};

/// out[i] = formula(in[i]), in whole batches.
template <class T, class Formula>
[[gnu::flatten]] void transform(const Formula formula, const T* in, T* out, Index count) {
  for (Index i = 0; i < count; i += Batch<T>::kSize) {
    formula(Batch<T>::load(in + i)).store(out + i);
  }
}

template <class T> constexpr int kMantissaBits = std::numeric_limits<T>::digits - 1;
template <class T> constexpr int kExponentBias = std::numeric_limits<T>::max_exponent - 1;

/// The coefficients run from the highest power down.
template <class T, std::size_t N>
Batch<T> polynomial(Batch<T> x, const std::array<double, N>& coefficients) {
  Batch<T> value = coefficients[0];
  unroll<N - 1>([&](Index i) { value = value * x + coefficients[i + 1]; });
  return value;
}

/// 2^t for t up to the largest exponent: exactly 1 at 0, and exactly 0 far below.
template <class T> Batch<T> exp2(Batch<T> t) {
  // Chebyshev fits on [-1/2, 1/2], with relative errors of 6e-16 and 2e-7.
  constexpr std::array kDouble{7.070977866508138e-09,
                               1.0205905413765595e-07,
                               1.3215451633221434e-06,
                               1.5252672924850737e-05,
                               0.00015403530424776529,
                               0.0013333558200794592,
                               0.009618129107618665,
                               0.05550410866465167,
                               0.24022650695910075,
                               0.6931471805599462,
                               1.0};
  constexpr std::array kFloat{0.0013381302537320797, 0.009666368515385448, 0.05550381013796457,
                              0.2402234903802036,    std::numbers::ln2,    1.0};
  // Adding this rounds to an integer, and leaves that integer in the low bits.
  constexpr double kRounder = 3.0 * (Word<T>{1} << (kMantissaBits<T> - 1U));

  t = max(t, -kExponentBias<T>);
  const Batch<T> rounded = t + kRounder;
  const Batch<T> fraction = t - (rounded - kRounder);
  const auto add_to_exponent = [](Vec<T> value, Vec<T> integer) {
    return std::bit_cast<Vec<T>>(std::bit_cast<Bits<T>>(value) +
                                 (std::bit_cast<Bits<T>>(integer) << kMantissaBits<T>));
  };
  return Batch<T>::map(
      add_to_exponent,
      sizeof(T) == 8 ? polynomial(fraction, kDouble) : polynomial(fraction, kFloat), rounded);
}

/// log2(x) for positive x, from x = 2^e m with m in [1/√2, √2) and ln m = 2 atanh((m - 1)/(m + 1)).
template <class T> Batch<T> log2(Batch<T> x) {
  constexpr std::array kAtanh{1.0 / 19, 1.0 / 17, 1.0 / 15, 1.0 / 13, 1.0 / 11,
                              1.0 / 9,  1.0 / 7,  1.0 / 5,  1.0 / 3,  1.0};
  constexpr T kIntegers = Word<T>{1} << kMantissaBits<T>; // from here up, low bits count in ones
  constexpr auto kOne = std::bit_cast<Word<T>>(T{1});
  constexpr auto kShift = kOne - std::bit_cast<Word<T>>(std::numbers::sqrt2_v<T> / 2);

  const auto biased = [](Vec<T> v) {
    return (std::bit_cast<Bits<T>>(v) + kShift) >> kMantissaBits<T>;
  };
  const auto exponent = [&](Vec<T> v) {
    return std::bit_cast<Vec<T>>(biased(v) | std::bit_cast<Word<T>>(kIntegers)) -
           (kIntegers + kExponentBias<T>);
  };
  const auto mantissa = [&](Vec<T> v) {
    return std::bit_cast<Vec<T>>(std::bit_cast<Bits<T>>(v) - (biased(v) << kMantissaBits<T>)+kOne);
  };
  const Batch<T> m = Batch<T>::map(mantissa, x);
  const Batch<T> s = (m - 1) / (m + 1);
  return Batch<T>::map(exponent, x) + (2 * std::numbers::log2e) * s * polynomial(s * s, kAtanh);
}

} // namespace meanmap::simd
