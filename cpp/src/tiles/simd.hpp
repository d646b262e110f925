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

/// The sum of the two halves, in float64.
MEANMAP_INLINE Vec<double> sum_halves(Vec<float> v) {
  const auto halves = std::bit_cast<std::array<Vec<double>, 2>>(
      __builtin_convertvector(v, VectorOf<double, 2 * kBytes>::type));
  return halves[0] + halves[1];
}

/// Combines the lanes, half with half: down to one number, or to a vector of `Bytes`.
template <std::size_t Bytes = 0, class V, class Combine>
MEANMAP_INLINE auto fold(V v, Combine combine) {
  using T = std::remove_cvref_t<decltype(v[0])>;
  if constexpr (sizeof v == Bytes) {
    return v;
  } else if constexpr (sizeof v == 2 * sizeof(T)) {
    return static_cast<T>(combine(T{v[0]}, T{v[1]}));
  } else {
    const auto halves = [&]<std::size_t... I>(std::index_sequence<I...>) {
      return combine(__builtin_shufflevector(v, v, I...),
                     __builtin_shufflevector(v, v, (I + sizeof...(I))...));
    };
    return fold<Bytes>(halves(std::make_index_sequence<sizeof v / sizeof(T) / 2>{}), combine);
  }
}

template <class V> MEANMAP_INLINE auto sum(V v) { return fold(v, std::plus{}); }

template <class Mask> MEANMAP_INLINE bool all(Mask mask) { return fold(mask, std::bit_and{}) != 0; }

/// 1 or -1, by the sign bit.
template <class T> MEANMAP_INLINE Vec<T> sign(Vec<T> v) {
  return std::bit_cast<Vec<T>>((std::bit_cast<Bits<T>>(v) & ~(~Word<T>{} >> 1U)) |
                               std::bit_cast<Word<T>>(T{1}));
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

/// a[2i] b[2i] + a[2i + 1] b[2i + 1], in 32 bits.
template <class V> MEANMAP_INLINE auto pair_products(V a, V b) {
  using Wide = typename VectorOf<std::int32_t, sizeof(V)>::type;
#ifdef MEANMAP_X86
  if constexpr (sizeof(V) == 16) {
    return std::bit_cast<Wide>(
        _mm_madd_epi16(std::bit_cast<__m128i>(a), std::bit_cast<__m128i>(b)));
  } else if constexpr (sizeof(V) == 32) {
    return std::bit_cast<Wide>(
        _mm256_madd_epi16(std::bit_cast<__m256i>(a), std::bit_cast<__m256i>(b)));
  } else {
    return std::bit_cast<Wide>(
        _mm512_madd_epi16(std::bit_cast<__m512i>(a), std::bit_cast<__m512i>(b)));
  }
#else
  const auto u = std::bit_cast<Wide>(a);
  const auto v = std::bit_cast<Wide>(b);
  return (u << 16 >> 16) * (v << 16 >> 16) + (u >> 16) * (v >> 16);
#endif
}

/// Keeps a loaded value in its register. GCC would load it anew for each use.
template <class V> MEANMAP_INLINE V held(V v) {
#ifdef MEANMAP_X86
  asm("" : "+v"(v));
#endif
  return v;
}

// lookup(table, i) is table[i % kTableSize] in each lane, where one instruction can do that.
#if defined(MEANMAP_X86) && MEANMAP_VECTOR_BYTES == 64
constexpr Index kTableSize = 16;
MEANMAP_INLINE Bits<double> lookup(const std::uint64_t* table, Bits<double> i) {
  return std::bit_cast<Bits<double>>(_mm512_permutex2var_epi64(
      _mm512_loadu_si512(table), std::bit_cast<__m512i>(i), _mm512_loadu_si512(table + 8)));
}
#else
constexpr Index kTableSize = 1;
MEANMAP_INLINE Bits<double> lookup(const std::uint64_t* table, Bits<double> /*i*/) {
  return splat(table[0]);
}
#endif

/// Calls body(0), ..., body(N - 1), unrolled, so that arrays indexed by it stay in registers.
template <Index N, class Body> MEANMAP_INLINE void unroll(Body body) {
  [&]<Index... I>(std::integer_sequence<Index, I...>)
      __attribute__((always_inline)) { (body(I), ...); }(std::make_integer_sequence<Index, N>{});
}

/// Transposes a square of vectors, by swapping ever smaller blocks across its diagonal.
template <class T, Index Size = kLanes<T> / 2>
MEANMAP_INLINE void transpose(std::array<Vec<T>, kLanes<T>>& square) {
  const auto swap = [&]<Index... J>(Index i, std::integer_sequence<Index, J...>) {
    const Vec<T> a = square[i];
    const Vec<T> b = square[i + Size];
    square[i] = __builtin_shufflevector(a, b, ((J & Size) != 0 ? kLanes<T> + J - Size : J)...);
    square[i + Size] =
        __builtin_shufflevector(a, b, ((J & Size) != 0 ? kLanes<T> + J : J + Size)...);
  };
  unroll<kLanes<T> / 2>([&](Index pair) {
    swap(pair + pair / Size * Size, std::make_integer_sequence<Index, kLanes<T>>{});
  });
  if constexpr (Size > 1) {
    transpose<T, Size / 2>(square);
  }
}

} // namespace meanmap::simd
