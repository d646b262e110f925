// Loops over one row of positive numbers, which compilers do not vectorise by themselves.
#pragma once

#include "meanmap/sample.hpp"

namespace meanmap {

/// `raise` works on whole runs of this many values.
constexpr Index kPowerRun = 32;

/// values[i] becomes values[i] to the power `exponent`.
void raise(double* values, Index count, double exponent);

/// The largest |values[i]|.
double peak(const double* values, Index count);

} // namespace meanmap
