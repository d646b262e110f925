// Checks of sizes that a caller gives, whose products and sums might overflow.
#pragma once

#include "runtime/support.hpp"

namespace meanmap {

inline bool has_shape(std::span<const double> values, Index rows, Index cols) {
  const Index size = std::ssize(values);
  return rows >= 0 && cols >= 0 &&
         (cols == 0 ? size == 0 : size % cols == 0 && size / cols == rows);
}

/// The sum of the widths of several kernels' features.
inline Index total_width(std::span<const Index> widths) {
  require(!widths.empty() && std::ranges::min(widths) > 0 && std::ranges::max(widths) >> 32 == 0,
          "each kernel needs features, and fewer than four billion");
  return std::accumulate(widths.begin(), widths.end(), Index{0});
}

} // namespace meanmap
