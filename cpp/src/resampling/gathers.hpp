// Σ_j k[j] l[index[j]]: one row of a kernel against a rearranged row of another.
#pragma once

#include "resampling/rounding.hpp"

namespace meanmap {

/// Each entry of `k` and of `l` holds the values of `Width` kernels, and out[a * Width + b] takes
/// the sum for kernels a and b. One look-up then serves them all.
template <Index Width, class Small>
[[gnu::flatten]] void gather_products(const double* k, const double* l, const Small* index,
                                      Index count, double* out) {
  using simd::unroll;
  if constexpr (Width == 1) {
    // Scalar loads, which beat the gather instructions on many CPUs.
    using Pair = simd::VectorOf<double, 16>::type;
    std::array<Pair, 4> sums{};
    Index j = 0;
    for (; j + 8 <= count; j += 8) {
      unroll<4>([&](Index p) {
        std::conditional_t<sizeof(Small) == 2, std::uint32_t, std::uint64_t> both = 0;
        std::memcpy(&both, index + j + 2 * p, sizeof both);
        sums[p] += Pair{k[j + 2 * p], k[j + 2 * p + 1]} *
                   Pair{l[static_cast<Small>(both)], l[both >> (8 * sizeof(Small))]};
      });
    }
    *out = simd::sum((sums[0] + sums[1]) + (sums[2] + sums[3]));
    for (; j < count; ++j) {
      *out += k[j] * l[index[j]];
    }
  } else {
    constexpr Index kLanes = std::min(simd::kLanes<double>, Width);
    constexpr Index kParts = Width / kLanes;
    using V = typename simd::VectorOf<double, 8 * kLanes>::type;
    std::array<std::array<V, Width * kParts>, 2> sums{};
    const auto step = [&](Index j, Index chain) {
      unroll<kParts>([&](Index part) {
        V values;
        std::memcpy(&values, l + Index{index[j]} * Width + part * kLanes, sizeof values);
        unroll<Width>(
            [&](Index a) { sums[chain][a * kParts + part] += k[j * Width + a] * values; });
      });
    };
    for (Index j = 0; j + 1 < count; j += 2) {
      step(j, 0);
      step(j + 1, kParts == 1 ? 1 : 0);
    }
    if (count % 2 == 1) {
      step(count - 1, 0);
    }
    unroll<Width * kParts>([&](Index i) {
      const V total = sums[0][i] + sums[1][i];
      std::memcpy(out + i * kLanes, &total, sizeof total);
    });
  }
}

/// The same for rounded values. In each 16 bytes, one multiply-add takes two entries under four
/// pairs of kernels, and the four rotations of k give all sixteen.
template <Index Width, class Small>
  requires(Width == 4)
[[gnu::flatten]] void gather_products(const Short* k, const Short* l, const Small* index,
                                      Index count, double* out) {
  using simd::unroll;
  constexpr Index kBytes = std::min<Index>(simd::kBytes, 32);
  constexpr Index kEntries = kBytes / 8;
  constexpr Index kRun = 1024 * kEntries; // whose sums fit 32 bits
  using Shorts = simd::VectorOf<Short, kBytes>::type;
  using Words = simd::VectorOf<std::int32_t, kBytes>::type;
  const auto interleaved = []<Index... I>(Shorts v, std::integer_sequence<Index, I...>) {
    return __builtin_shufflevector(v, v, (I / 8 * 8 + I % 8 / 2 + I % 2 * 4)...);
  };
  const auto rotated = []<Index... I>(Words v, std::integer_sequence<Index, I...>) {
    return __builtin_shufflevector(v, v, (I / 4 * 4 + (I + 1) % 4)...);
  };
  const auto gathered = [&]<Index... I>(const Small* at, std::integer_sequence<Index, I...>) {
    const auto entry = [&](Index i) {
      double bits = 0; // as a double it loads straight into a lane
      std::memcpy(&bits, l + Index{at[i]} * Width, sizeof bits);
      return bits;
    };
    return std::bit_cast<Shorts>(typename simd::VectorOf<double, kBytes>::type{entry(I)...});
  };
  constexpr auto kEachShort = std::make_integer_sequence<Index, kBytes / 2>{};

  std::fill_n(out, Width * Width, 0.0);
  const Index whole = count / kEntries * kEntries;
  for (Index first = 0; first < whole; first += kRun) {
    std::array<Words, Width> sums{};
    for (Index j = first, end = std::min(whole, first + kRun); j < end; j += kEntries) {
      const Shorts of_l = interleaved(
          gathered(index + j, std::make_integer_sequence<Index, kEntries>{}), kEachShort);
      Shorts of_k;
      std::memcpy(&of_k, k + j * Width, sizeof of_k);
      auto turning = std::bit_cast<Words>(interleaved(of_k, kEachShort));
      unroll<Width>([&](Index turn) {
        sums[turn] += simd::pair_products(std::bit_cast<Shorts>(turning), of_l);
        turning = rotated(turning, std::make_integer_sequence<Index, kBytes / 4>{});
      });
    }
    unroll<Width>([&](Index turn) {
      unroll<kBytes / 4>([&](Index lane) {
        out[(lane + turn) % Width * Width + lane % Width] += sums[turn][lane];
      });
    });
  }
  for (Index j = whole; j < count; ++j) {
    unroll<Width * Width>([&](Index pair) {
      const int product = k[j * Width + pair / Width] * l[Index{index[j]} * Width + pair % Width];
      out[pair] += product;
    });
  }
}

} // namespace meanmap
