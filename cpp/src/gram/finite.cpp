#include "meanmap/gram.hpp"
#include "runtime/job.hpp"

#include <cmath>

namespace meanmap {

template <class T> bool all_finite(std::span<const T> values, const Control& control) {
  constexpr Index kPiece = Index{1} << 15;
  const Index size = std::ssize(values);
  std::atomic<bool> finite = true;
  Job(control).for_each(ceil_div(size, kPiece), 0.1 * real(size * sizeof(T)),
                        [&](Index piece, int) {
                          const Index end = std::min(size, (piece + 1) * kPiece);
                          T zero = 0; // infinity times zero is NaN
#pragma omp simd reduction(+ : zero) simdlen(64)
                          for (Index i = piece * kPiece; i < end; ++i) {
                            zero += values[i] * 0;
                          }
                          if (std::isnan(zero)) {
                            finite = false;
                          }
                        });
  return finite;
}

template bool all_finite(std::span<const float>, const Control&);
template bool all_finite(std::span<const double>, const Control&);

} // namespace meanmap
