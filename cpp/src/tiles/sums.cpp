#include "tiles/sums.hpp"

namespace meanmap {
namespace {

using simd::load;
using simd::load_wide;
using simd::unroll;
using Wide = simd::Vec<double>;

constexpr Index kWide = simd::kLanes<double>;

/// The sum of term(i) over i = 0, step, 2 step, ... below `count`, in several accumulators.
template <class Term> double add_up(Index count, Index step, Term term) {
  constexpr Index kChains = 6;
  std::array<Wide, kChains> sums{};
  Index i = 0;
  for (; i + kChains * step <= count; i += kChains * step) {
    unroll<kChains>([&](Index chain) { sums[chain] += term(i + chain * step); });
  }
  Wide sum{};
  for (; i < count; i += step) {
    sum += term(i);
  }
  unroll<kChains>([&](Index chain) { sum += sums[chain]; });
  return simd::sum(sum);
}

} // namespace

template <class T> [[gnu::flatten]] double total(const Tile<T>& tile) {
  if constexpr (sizeof(T) == 4) {
    constexpr Index kLanes = simd::kLanes<T>;
    // Two rounds of float32 additions save most conversions, and err no more than the values do.
    const Index count = tile.rows * tile.stride;
    const Index whole = count / (4 * kLanes) * (4 * kLanes);
    const auto pair = [&](Index i) {
      return load(tile.values + i) + load(tile.values + i + kLanes);
    };
    const auto four = [&](Index i) { return simd::sum_halves(pair(i) + pair(i + 2 * kLanes)); };
    return add_up(whole, 4 * kLanes, four) +
           (whole < count ? simd::sum(simd::sum_halves(pair(whole))) : 0);
  }
  return add_up(tile.rows * tile.stride, kWide,
                [&](Index i) { return load_wide(tile.values + i); });
}

template <class T> [[gnu::flatten]] double inner(const Tile<T>& k, const Tile<T>& l) {
  return add_up(k.rows * k.stride, kWide,
                [&](Index i) { return load_wide(k.values + i) * load_wide(l.values + i); });
}

template <class T>
[[gnu::flatten]] void add_row_sums(const Tile<T>& tile, const double* v, double* out) {
  const Index whole = v != nullptr ? tile.cols / (2 * kWide) * (2 * kWide) : tile.stride;
  for (Index i = 0; i < tile.rows; ++i) {
    const T* row = tile[i];
    std::array<Wide, 2> sums{};
    for (Index j = 0; j < whole; j += 2 * kWide) {
      unroll<2>([&](Index half) {
        const Index at = j + half * kWide;
        sums[half] += v != nullptr ? load_wide(row + at) * load(v + at) : load_wide(row + at);
      });
    }
    double sum = simd::sum(sums[0] + sums[1]);
    for (Index j = whole; v != nullptr && j < tile.cols; ++j) {
      sum += row[j] * v[j];
    }
    out[i] += sum;
  }
}

template <class T>
[[gnu::flatten]] void add_column_sums(const Tile<T>& tile, const double* v,
                                      double* __restrict out) {
  constexpr Index kChains = 8;
  const Index whole = tile.cols / (kChains * kWide) * (kChains * kWide);
  const auto weight = [v](Index i) { return v != nullptr ? v[i] : 1; };
  for (Index j = 0; j < whole; j += kChains * kWide) {
    std::array<Wide, kChains> sums;
    unroll<kChains>([&](Index c) { sums[c] = load(out + j + c * kWide); });
    for (Index i = 0; i < tile.rows; ++i) {
      unroll<kChains>([&](Index c) { sums[c] += weight(i) * load_wide(tile[i] + j + c * kWide); });
    }
    unroll<kChains>([&](Index c) { simd::store(out + j + c * kWide, sums[c]); });
  }
  for (Index i = 0; i < tile.rows; ++i) {
    for (Index j = whole; j < tile.cols; ++j) {
      out[j] += weight(i) * tile[i][j];
    }
  }
}

template double total(const Tile<float>&);
template double total(const Tile<double>&);
template double inner(const Tile<float>&, const Tile<float>&);
template double inner(const Tile<double>&, const Tile<double>&);
template void add_row_sums(const Tile<float>&, const double*, double*);
template void add_row_sums(const Tile<double>&, const double*, double*);
template void add_column_sums(const Tile<float>&, const double*, double*);
template void add_column_sums(const Tile<double>&, const double*, double*);

} // namespace meanmap
