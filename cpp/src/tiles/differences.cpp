#include "tiles/differences.hpp"

namespace meanmap {
namespace {

using Kind = Metric::Kind;
using simd::kLanes;
using simd::load;
using simd::splat;
using simd::store;
using simd::unroll;

/// Calls `use` with the partial derivatives of one column's term by its two values.
template <class T, class Use> void with_partials(Kind kind, Use use) {
  using V = simd::Vec<T>;
  if (kind == Kind::dot) {
    use([](V a, V b) { return std::pair(b, a); });
  } else if (kind == Kind::manhattan) {
    use([](V a, V b) {
      const V sign = a == b ? V{} : simd::sign<T>(a - b);
      return std::pair(sign, -sign);
    });
  } else {
    use([](V a, V b) { return std::pair(a - b, -(a - b)); });
  }
}

/// A tile's shape, with its rows and its groups of columns.
template <class T> struct Operands {
  Index rows;
  Index stride;
  Index depth;
  const T* a;
  Index a_stride;
  const T* b;
};

template <bool ForA, bool ForB, class T, class Partials>
[[gnu::flatten, gnu::noinline]] void pull_tile(const Operands<T> in, const T* tile, T* for_a,
                                               T* for_b, Partials partials) {
  using V = simd::Vec<T>;
  for (Index k = 0; k < in.depth; ++k) {
    for (Index first = 0; first < in.rows; first += kMicroRows) {
      const T* slopes = tile + first * in.stride;
      std::array<V, kMicroRows> a;
      std::array<V, kMicroRows> a_sums{};
      unroll<kMicroRows>([&](Index i) { a[i] = splat(in.a[(first + i) * in.a_stride + k]); });
      for (Index j = 0; j < in.stride; j += kMicroCols<T>) {
        unroll<kMicroVectors>([&](Index v) __attribute__((always_inline)) {
          const Index at = j * in.depth + k * kMicroCols<T> + v * kLanes<T>;
          const V b = load(in.b + at);
          V b_sum = ForB ? load(for_b + at) : V{};
          unroll<kMicroRows>([&](Index i) __attribute__((always_inline)) {
            const V slope = simd::held(load(slopes + i * in.stride + j + v * kLanes<T>));
            const auto [by_a, by_b] = partials(a[i], b);
            a_sums[i] += slope * by_a;
            b_sum += slope * by_b;
          });
          if constexpr (ForB) {
            store(for_b + at, b_sum);
          }
        });
      }
      if constexpr (ForA) {
        unroll<kMicroRows>(
            [&](Index i) { for_a[(first + i) * in.a_stride + k] += simd::sum(a_sums[i]); });
      }
    }
  }
}

/// The tangents are laid out as their side's values are.
template <bool OfA, class T, class Partials>
[[gnu::flatten, gnu::noinline]] void push_tile(const Operands<T> in, const T* tangents, T* out,
                                               Partials partials) {
  using V = simd::Vec<T>;
  constexpr Index kRows = kMicroRows / 2; // the differences need registers too
  for (Index col = 0; col < in.stride; col += kMicroCols<T>) {
    for (Index row = 0; row < in.rows; row += kRows) {
      std::array<V, kRows * kMicroVectors> sums{};
      for (Index k = 0; k < in.depth; ++k) {
        unroll<kRows * kMicroVectors>([&](Index s) __attribute__((always_inline)) {
          const Index down = (row + s / kMicroVectors) * in.a_stride + k;
          const Index across = col * in.depth + k * kMicroCols<T> + s % kMicroVectors * kLanes<T>;
          const auto [by_a, by_b] = partials(splat(in.a[down]), simd::held(load(in.b + across)));
          sums[s] += OfA ? by_a * splat(tangents[down]) : by_b * load(tangents + across);
        });
      }
      unroll<kRows * kMicroVectors>([&](Index s) __attribute__((always_inline)) {
        T* at = out + (row + s / kMicroVectors) * in.stride + col + s % kMicroVectors * kLanes<T>;
        store(at, load(at) + sums[s]);
      });
    }
  }
}

template <class T>
Operands<T> operands(const Tile<T>& tile, const RowPanel<T>& a, const ColumnPanel<T>& b) {
  return {tile.rows, tile.stride, a.depth(), a.row(tile.row), a.stride(), b.group(tile.col)};
}

template <class T> ColumnPanel<T> grouped(const RowPanel<T>& rows) {
  ColumnPanel<T> groups;
  groups.resize(rows.count(), rows.depth());
  groups.transpose(rows, 1);
  return groups;
}

/// Calls visit(j, at, by_a, by_b) for each vector of each pair, which starts `at` in the panels.
template <class T, class Partials, class Visit>
void for_each_pair(const Tile<T>& tile, const Panels<T>& panels, Partials partials, Visit visit) {
  const Index stride = panels[0].stride();
  for (Index j = 0; j < tile.cols; ++j) {
    for (Index at = (tile.col + j) * stride; at < (tile.col + j + 1) * stride; at += kLanes<T>) {
      const auto [by_a, by_b] = partials(load(panels[0].row(0) + at), load(panels[1].row(0) + at));
      visit(j, at, by_a, by_b);
    }
  }
}

} // namespace

template <class T>
Differences<T>::Differences(Kind kind, const Panels<T>& panels, std::array<bool, 2> wanted,
                            bool paired)
    : kind_(kind), panels_(panels), wanted_(wanted), paired_(paired),
      groups_(paired ? ColumnPanel<T>{} : grouped(panels[1])) {
  for (const Index side : {0, 1}) {
    const Index size = panels[side].count() * panels[side].stride();
    std::fill_n(sums_[side].reserve(size), size, T{0});
  }
}

template <class T> void Differences<T>::pull(const Tile<T>& slopes) {
  with_partials<T>(kind_, [&](auto partials) {
    if (paired_) {
      for_each_pair(slopes, panels_, partials, [&](Index j, Index at, auto by_a, auto by_b) {
        store(sums_[0].data() + at, slopes.values[j] * by_a);
        store(sums_[1].data() + at, slopes.values[j] * by_b);
      });
      return;
    }
    const Operands<T> in = operands(slopes, panels_[0], groups_);
    T* for_a = sums_[0].data() + slopes.row * in.a_stride;
    T* for_b = sums_[1].data() + slopes.col * in.depth;
    if (!wanted_[1]) {
      pull_tile<true, false>(in, slopes.values, for_a, for_b, partials);
    } else if (!wanted_[0]) {
      pull_tile<false, true>(in, slopes.values, for_a, for_b, partials);
    } else {
      pull_tile<true, true>(in, slopes.values, for_a, for_b, partials);
    }
  });
}

template <class T> void Differences<T>::add_sums(Index side, std::span<double> out) const {
  const Index depth = panels_[side].depth();
  const bool in_groups = side == 1 && !paired_;
  for (Index i = 0; i < std::ssize(out) / depth; ++i) {
    const Index lane = i % kMicroCols<T>;
    const T* sums =
        sums_[side].data() + (in_groups ? (i - lane) * depth + lane : i * panels_[side].stride());
    for (Index k = 0; k < depth; ++k) {
      out[i * depth + k] += sums[in_groups ? k * kMicroCols<T> : k];
    }
  }
}

template <class T>
void Differences<T>::push(Index side, const RowPanel<T>& tangents, const Tile<T>& shape, T* out) {
  with_partials<T>(kind_, [&](auto partials) {
    if (paired_) {
      for_each_pair(shape, panels_, partials, [&](Index j, Index at, auto by_a, auto by_b) {
        out[j] += simd::sum((side == 0 ? by_a : by_b) * load(tangents.row(0) + at));
      });
    } else if (side == 0) {
      push_tile<true>(operands(shape, panels_[0], groups_), tangents.row(shape.row), out, partials);
    } else {
      if (!tangent_groups_) {
        tangent_groups_ = grouped(tangents);
      }
      push_tile<false>(operands(shape, panels_[0], groups_), tangent_groups_->group(shape.col), out,
                       partials);
    }
  });
}

template class Differences<float>;
template class Differences<double>;

} // namespace meanmap
