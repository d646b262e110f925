#include "tiles/products.hpp"

#include "tiles/sums.hpp"

namespace meanmap {
namespace {

using simd::kLanes;
using simd::load;
using simd::store;

/// out[i] += Σ_j slopes[i * stride + j * step] rows[j], for one strip of coordinates.
template <class T>
[[gnu::flatten, gnu::noinline]] void multiply(const T* slopes, Index stride, Index step,
                                              const T* rows, Index terms, T* out, Index count) {
  using V = simd::Vec<T>;
  for (Index first = 0; first < count; first += kMicroRows) {
    Micro<T> micro;
    micro.add(slopes + first * stride, stride, step, rows, 0, terms,
              [](V slope, V value, Index) { return slope * value; });
    micro.for_each([&](V& sum, Index i, Index k) {
      if (first + i < count) {
        T* at = out + (first + i) * kMicroCols<T> + k;
        store(at, load(at) + sum);
      }
    });
  }
}

} // namespace

template <class T>
Products<T>::Products(Metric::Kind kind, const Panels<T>& panels, std::array<bool, 2> wanted,
                      std::array<bool, 2> zero)
    : panels_(panels), distance_(kind != Metric::Kind::dot), depth_(panels[0].depth()),
      wanted_(wanted), zero_(zero) {
  const Index width = round_up(depth_, kMicroCols<T>);
  centre_.resize(width);
  if (distance_ && !zero[0] && !zero[1]) {
    panels[1].write_mean(centre_.data());
  }
  for (const Index s : {0, 1}) {
    Side& side = sides_[s];
    side.count = panels[s].count();
    side.totals.resize(side.count);
    std::fill_n(side.sums.reserve(side.count * width), wanted[s] ? side.count * width : 0, T{0});
    T* rows = side.rows.reserve(side.count * width);
    for (Index i = 0; i < side.count; ++i) {
      for (Index k = 0; k < width; k += kLanes<T>) {
        const Index lane = k % kMicroCols<T>;
        store(rows + side.place(i, k - lane) + lane,
              k < depth_ ? load(panels[s].row(i) + k) - load(&centre_[k]) : simd::Vec<T>{});
      }
    }
  }
}

template <class T> double Products<T>::reach(std::span<const double> weights) const {
  std::vector<T> factors(weights.begin(), weights.end());
  factors.resize(round_up(depth_, kLanes<T>));
  double most = 0;
  for (const Side& side : sides_) {
    for (Index i = 0; i < side.count; ++i) {
      simd::Vec<T> norm{};
      for (Index k = 0; k < depth_; k += kLanes<T>) {
        const Index lane = k % kMicroCols<T>;
        const auto value = load(side.rows.data() + side.place(i, k - lane) + lane);
        norm += value * value * load(&factors[k]);
      }
      most = std::max<double>(most, simd::sum(norm));
    }
  }
  return most;
}

template <class T> void Products<T>::pull(const Tile<T>& slopes) {
  auto& [a, b] = sides_;
  if (distance_ && wanted_[0] && !zero_[0]) {
    add_row_sums(slopes, nullptr, &a.totals[slopes.row]);
  }
  if (distance_ && wanted_[1] && !zero_[1]) {
    add_column_sums(slopes, nullptr, &b.totals[slopes.col]);
  }
  for (Index k = 0; k < depth_; k += kMicroCols<T>) {
    const Index down = a.place(slopes.row, k);
    const Index across = b.place(slopes.col, k);
    if (wanted_[0] && !zero_[1] && spared_ != 0) {
      multiply(slopes.values, slopes.stride, 1, b.rows.data() + across, slopes.cols,
               a.sums.data() + down, slopes.rows);
    }
    if (wanted_[1] && !zero_[0] && spared_ != 1) {
      multiply(slopes.values, 1, slopes.stride, a.rows.data() + down, slopes.rows,
               b.sums.data() + across, slopes.cols);
    }
  }
}

template <class T> void Products<T>::add_sums(Index s, std::span<double> out) const {
  const Side& side = sides_[s];
  const double sign = distance_ ? -1 : 1;
  for (Index i = 0; i < std::ssize(out) / depth_; ++i) {
    const double total = side.totals[i];
    for (Index first = 0; first < depth_; first += kMicroCols<T>) {
      const T* row = side.rows.data() + side.place(i, first);
      const T* sums = side.sums.data() + side.place(i, first);
      double* __restrict to = &out[i * depth_ + first];
      for (Index k = 0; k < std::min(kMicroCols<T>, depth_ - first); ++k) {
        to[k] += total * row[k] + sign * sums[k];
      }
    }
  }
}

/// For a spared side b, the skipped product would add -Σ s ã_k b_k, where ã is centred.
template <class T> void Products<T>::add_spared(Index s, std::span<double> out) const {
  const Side& other = sides_[1 - s];
  for (Index first = 0; first < depth_ && s == spared_; first += kMicroCols<T>) {
    for (Index i = 0; i < other.count; ++i) {
      const T* row = other.rows.data() + other.place(i, first);
      const T* sums = other.sums.data() + other.place(i, first);
      double* __restrict to = &out[first];
      for (Index k = 0; k < std::min(kMicroCols<T>, depth_ - first); ++k) {
        to[k] -= row[k] * (sums[k] + other.totals[i] * centre_[first + k]);
      }
    }
  }
}

template class Products<float>;
template class Products<double>;

} // namespace meanmap
