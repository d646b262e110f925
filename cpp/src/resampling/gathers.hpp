// Σ_j k[j] l[index[j]]: one row of a kernel against a rearranged row of another.
#pragma once

#include "tiles/simd.hpp"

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

} // namespace meanmap
