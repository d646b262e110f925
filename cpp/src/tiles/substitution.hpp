// Forward substitution, which turns kernel values into features. Eigen's own is slow on
// AVX-512.
#pragma once

#include "linalg/linalg.hpp"

namespace meanmap {

/// Solves [M L] [known; values] = values in place, where `lower` is [M L] and L is lower
/// triangular. All three are row-major.
void substitute(In lower, Out values, In known = {});

} // namespace meanmap
