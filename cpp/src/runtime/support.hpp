// Small things that every layer uses.
#pragma once

#include "meanmap/sample.hpp"

#include <algorithm>
#include <functional>
#include <memory>
#include <new>
#include <numeric>
#include <stdexcept>

namespace meanmap {

inline void require(bool condition, const char* message) {
  if (!condition) {
    throw std::invalid_argument(message);
  }
}

constexpr Index ceil_div(Index n, Index step) { return (n + step - 1) / step; }
constexpr Index round_up(Index n, Index step) { return ceil_div(n, step) * step; }
constexpr double real(Index n) { return static_cast<double>(n); }

/// to[i] += part[i].
inline void add(std::span<const double> part, double* to) {
  std::ranges::transform(part, std::span(to, part.size()), to, std::plus{});
}

inline double sum(std::span<const double> values) {
  return std::accumulate(values.begin(), values.end(), 0.0);
}

inline double dot(std::span<const double> a, const double* b) {
  return std::inner_product(a.begin(), a.end(), b, 0.0);
}

/// Uninitialised scratch space that starts on a cache line and only ever grows.
template <class T> class Buffer {
public:
  /// Room for `size` values. The old ones are lost if it has to grow.
  T* reserve(Index size) {
    if (size > capacity_) {
      data_.reset(static_cast<T*>(::operator new(size * sizeof(T), kAlignment)));
      capacity_ = size;
    }
    return data();
  }

  [[nodiscard]] T* data() const { return data_.get(); }

private:
  static constexpr std::align_val_t kAlignment{64};
  struct Release {
    void operator()(T* data) const { ::operator delete(data, kAlignment); }
  };

  std::unique_ptr<T, Release> data_;
  Index capacity_ = 0;
};

} // namespace meanmap
