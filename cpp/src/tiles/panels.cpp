#include "tiles/panels.hpp"

#include <numbers>

namespace meanmap {
namespace {

using simd::kLanes;
using simd::load;
using simd::store;

/// Replaces each value x by (cos, sin)(2πx / period): a chord of the circle is 2 sin(πΔ / period).
template <class T> void wrap(const Geometry& geometry, Rows rows, T* out, Index stride) {
  const Metric& metric = geometry.metric;
  std::vector<double> values(geometry.width);
  for (Index i = 0; i < rows.count; ++i, out += stride) {
    read(rows.table<Dense>(metric.table), rows.part(i, 1), metric.columns, values.data(), 0);
    for (Index j = 0; j < geometry.width; ++j) {
      const double angle =
          2 * std::numbers::pi * (std::remainder(values[j], metric.period) / metric.period);
      out[2 * j] = static_cast<T>(std::cos(angle));
      out[2 * j + 1] = static_cast<T>(std::sin(angle));
    }
  }
}

} // namespace

template <class T> void RowPanel<T>::read(const Geometry& geometry, Rows rows, Index step) {
  const Metric& metric = geometry.metric;
  count_ = round_up(rows.count, step);
  depth_ = geometry.depth();
  stride_ = round_up(depth_, kLanes<T>);
  T* out = values_.reserve(count_ * stride_);
  for (Index i = 1; i <= rows.count; ++i) {
    store(out + i * stride_ - kLanes<T>, simd::Vec<T>{});
  }
  if (metric.period > 0) {
    wrap(geometry, rows, out, stride_);
  } else {
    meanmap::read(rows.table<Dense>(metric.table), rows, metric.columns, out, stride_);
  }
  for (Index i = 0; i < rows.count && !metric.origin.empty(); ++i) {
    T* values = out + i * stride_;
    std::transform(values, values + geometry.width, metric.origin.begin(), values,
                   [](T value, double origin) { return static_cast<T>(value - origin); });
  }
  if (const auto unit = static_cast<T>(geometry.unit); unit != 1) {
    std::for_each_n(out, rows.count * stride_, [unit](T& value) { value *= unit; });
  }
  for (Index i = rows.count; i < count_; ++i) {
    std::copy_n(row(rows.count - 1), stride_, out + i * stride_);
  }
}

template <class T> void RowPanel<T>::zero_like(const RowPanel& other) {
  count_ = other.count_;
  depth_ = other.depth_;
  stride_ = other.stride_;
  std::fill_n(values_.reserve(count_ * stride_), count_ * stride_, T{0});
}

template <class T> void RowPanel<T>::centre(const T* centre, const T* weights, T* norms) {
  T* out = values_.data();
  const Index stride = stride_;
  for (Index i = 0; i < count_; ++i, out += stride) {
    simd::Vec<T> norm{};
    for (Index k = 0; k < stride; k += kLanes<T>) {
      const auto value = (load(out + k) - load(centre + k)) * load(weights + k);
      store(out + k, value);
      norm += value * value;
    }
    norms[i] = simd::sum(norm);
  }
}

template <class T> void RowPanel<T>::write_mean(T* out) const {
  std::fill_n(out, stride_, T{0});
  for (Index i = 0; i < count_; ++i) {
    const T* in = row(i);
    for (Index k = 0; k < stride_; k += kLanes<T>) {
      store(out + k, load(out + k) + load(in + k) * (T{1} / static_cast<T>(count_)));
    }
  }
}

template <class T> void ColumnPanel<T>::resize(Index count, Index depth) {
  depth_ = depth;
  values_.reserve(round_up(count, kMicroCols<T>) * depth);
}

template <class T>
[[gnu::flatten]] void ColumnPanel<T>::transpose(const RowPanel<T>& rows, T factor, Index first) {
  const Index depth = depth_;
  const Index stride = rows.stride();
  for (Index row = 0; row < rows.count(); row += kLanes<T>) {
    const Index lane = row % kMicroCols<T>;
    const T* in = rows.row(row);
    T* out = values_.data() + (first + row - lane) * depth + lane;
    for (Index k = 0; k < depth; k += kLanes<T>) {
      std::array<simd::Vec<T>, kLanes<T>> square;
      simd::unroll<kLanes<T>>([&](Index i) { square[i] = factor * load(in + i * stride + k); });
      simd::transpose<T>(square);
      simd::unroll<kLanes<T>>([&](Index i) {
        if (k + i < depth) {
          store(out + (k + i) * kMicroCols<T>, square[i]);
        }
      });
    }
  }
}

template class RowPanel<float>;
template class RowPanel<double>;
template class ColumnPanel<float>;
template class ColumnPanel<double>;

} // namespace meanmap
