// A matrix product on the core's threads, with the same bits at any number of them.
#pragma once

#include "meanmap/control.hpp"
#include "meanmap/sample.hpp"

namespace meanmap {

/// out += aᵀ b, for row-major matrices of `rows` rows each.
void add_cross_product(std::span<const double> a, std::span<const double> b, Index rows,
                       std::span<double> out, const Control& control = {});

} // namespace meanmap
