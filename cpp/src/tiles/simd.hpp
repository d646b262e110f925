// Vectors as wide as the instruction set being compiled, through GCC's and Clang's extensions.
#pragma once

#include "runtime/support.hpp"

#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <type_traits>
#include <utility>

// Defining this by hand runs the layouts of one instruction set on the CPU of another.
#ifndef MEANMAP_VECTOR_BYTES
#if defined(__AVX512F__)
#define MEANMAP_VECTOR_BYTES 64
#define MEANMAP_X86(name) _mm512_##name
#elif defined(__AVX2__)
#define MEANMAP_VECTOR_BYTES 32
#define MEANMAP_X86(name) _mm256_##name
#elif defined(__SSE2__)
#define MEANMAP_VECTOR_BYTES 16
#define MEANMAP_X86(name) _mm_##name
#else
#define MEANMAP_VECTOR_BYTES 16
#endif
#endif

#ifdef MEANMAP_X86
#include <immintrin.h>
#endif

#define MEANMAP_INLINE [[gnu::always_inline]] inline

namespace meanmap::simd {

constexpr Index kBytes = MEANMAP_VECTOR_BYTES;
#if MEANMAP_VECTOR_BYTES == 64 || defined(__aarch64__)
constexpr Index kRegisters = 32;
#else
constexpr Index kRegisters = 16;
#endif

template <class T, Index Bytes> struct VectorOf {
  using type [[gnu::vector_size(Bytes)]] = T;
};

template <class T> constexpr Index kLanes = kBytes / sizeof(T);
template <class T> using Vec = typename VectorOf<T, kBytes>::type;
template <class T> using Word = std::conditional_t<sizeof(T) == 8, std::uint64_t, std::uint32_t>;
template <class T> using Bits = Vec<Word<T>>;

template <class T> MEANMAP_INLINE Vec<T> splat(T value) { return value - Vec<T>{}; }

template <class T> MEANMAP_INLINE Vec<T> load(const T* from) {
  Vec<T> v;
  std::memcpy(&v, from, sizeof v);
  return v;
}

template <class T> MEANMAP_INLINE void store(T* to, Vec<T> v) { std::memcpy(to, &v, sizeof v); }

/// One vector of doubles from as many values of either precision.
template <class T> MEANMAP_INLINE Vec<double> load_wide(const T* from) {
  Vec<double> v;
  for (Index lane = 0; lane < kLanes<double>; ++lane) {
    v[lane] = from[lane];
  }
  return v;
}

template <class V> MEANMAP_INLINE auto sum(V v) {
  auto total = v[0];
  for (std::size_t lane = 1; lane < sizeof v / sizeof v[0]; ++lane) {
    total += v[lane];
  }
  return total;
}

template <class Mask> MEANMAP_INLINE bool all(Mask mask) {
  auto every = mask[0];
  for (std::size_t lane = 1; lane < sizeof mask / sizeof mask[0]; ++lane) {
    every &= mask[lane];
  }
  return every != 0;
}

template <class T> MEANMAP_INLINE Vec<T> abs(Vec<T> v) {
  return std::bit_cast<Vec<T>>(std::bit_cast<Bits<T>>(v) & (~Word<T>{} >> 1U));
}

#ifdef MEANMAP_X86
MEANMAP_INLINE Vec<double> min(Vec<double> a, Vec<double> b) { return MEANMAP_X86(min_pd)(a, b); }
MEANMAP_INLINE Vec<double> max(Vec<double> a, Vec<double> b) { return MEANMAP_X86(max_pd)(a, b); }
MEANMAP_INLINE Vec<double> sqrt(Vec<double> v) { return MEANMAP_X86(sqrt_pd)(v); }
MEANMAP_INLINE Vec<float> min(Vec<float> a, Vec<float> b) { return MEANMAP_X86(min_ps)(a, b); }
MEANMAP_INLINE Vec<float> max(Vec<float> a, Vec<float> b) { return MEANMAP_X86(max_ps)(a, b); }
MEANMAP_INLINE Vec<float> sqrt(Vec<float> v) { return MEANMAP_X86(sqrt_ps)(v); }
#else
template <class V> MEANMAP_INLINE V min(V a, V b) { return a < b ? a : b; }
template <class V> MEANMAP_INLINE V max(V a, V b) { return a > b ? a : b; }
template <class V> MEANMAP_INLINE V sqrt(V v) {
  for (std::size_t lane = 0; lane < sizeof v / sizeof v[0]; ++lane) {
    v[lane] = std::sqrt(v[lane]);
  }
  return v;
}
#endif

/// Calls body(0), ..., body(N - 1), unrolled, so that arrays indexed by it stay in registers.
template <Index N, class Body> MEANMAP_INLINE void unroll(Body body) {
  [&]<Index... I>(std::integer_sequence<Index, I...>)
      __attribute__((always_inline)) { (body(I), ...); }(std::make_integer_sequence<Index, N>{});
}

} // namespace meanmap::simd
