#include "tiles/packed.hpp"

namespace meanmap {
namespace {

/// One group of columns against all rows of `a`, over the terms from <= k < to.
template <bool RowMajor, class T>
[[gnu::flatten, gnu::noinline]] void multiply_group(View<const T> a, const T* group, Index from,
                                                    Index to, T* out, Index out_stride) {
  using V = simd::Vec<T>;
  const auto product = [](V x, V y, Index) { return x * y; };
  for (Index first = 0; first < a.rows; first += kMicroRows, out += kMicroRows * out_stride) {
    Micro<T> micro;
    if constexpr (RowMajor) {
      micro.add(a.data + first * a.stride, a.stride, 1, group, from, to, product);
    } else {
      micro.add(a.data + first, 1, a.stride, group, from, to, product);
    }
    if (from > 0) {
      micro.for_each(
          [&](V& sum, Index i, Index j) { sum += simd::load(out + i * out_stride + j); });
    }
    micro.for_each([&](V& sum, Index i, Index j) { simd::store(out + i * out_stride + j, sum); });
  }
}

} // namespace

template <class T> void PackedMatrix<T>::assign(View<const T> matrix) {
  rows_ = matrix.rows;
  cols_ = matrix.cols;
  T* out = groups_.reserve(rows_ * round_up(cols_, kMicroCols<T>));
  for (Index first = 0; first < cols_; first += kMicroCols<T>) {
    for (Index k = 0; k < rows_; ++k) {
      for (Index j = first; j < first + kMicroCols<T>; ++j) {
        *out++ = j < cols_ ? matrix(k, j) : 0;
      }
    }
  }
}

template <class T> void PackedMatrix<T>::multiply(View<const T> a, T* out, Index out_stride) const {
  const auto run = a.row_major ? multiply_group<true, T> : multiply_group<false, T>;
  for (Index from = 0; from < a.cols; from += kDepthStep) {
    for (Index j = 0; j < cols_; j += kMicroCols<T>) {
      run(a, groups_.data() + j * rows_, from, std::min(a.cols, from + kDepthStep), out + j,
          out_stride);
    }
  }
}

template class PackedMatrix<float>;
template class PackedMatrix<double>;

} // namespace meanmap
