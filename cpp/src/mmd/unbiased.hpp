// The unbiased MMD² of one labelling, from three sums over the pairs i < j.
#pragma once

#include "runtime/support.hpp"

namespace meanmap {

/// `within` sums the pairs of the marked rows, `touching` their rows of K, and `all` every row.
inline double unbiased_mmd2(double within, double touching, double all, Index marked, Index total) {
  const double m = real(marked);
  const double n = real(total - marked);
  const double between = touching - 2 * within;
  return 2 * within / (m * (m - 1)) + (all - touching - between) / (n * (n - 1)) -
         2 * between / (m * n);
}

} // namespace meanmap
