// The scalar functions that turn a metric's values into a kernel's.
#pragma once

#include "meanmap/sample.hpp"

#include <functional>
#include <limits>
#include <string>

namespace meanmap {

/// A profile may read and write this far past the values that it is given.
constexpr Index kProfileOverrun = 64;

template <class T> struct Profile {
  /// Maps `count` values; `in` may be `out`.
  std::function<void(const T* in, T* out, Index count)> apply;
  /// The same, and adds `factor` times the derivatives to `slopes`.
  std::function<void(const T* in, T* out, T* slopes, T factor, Index count)> differentiate;
  /// A bound on the derivative. The steeper the profile, the more digits its distances need.
  double slope = std::numeric_limits<double>::infinity();
};

/// The profile named `name`, as a function of `scale` times its input.
struct Recipe {
  std::string name;
  double scale = 1;
  std::vector<double> parameters;
};

template <class T> Profile<T> make_profile(const Recipe& recipe);

/// A profile's derivative, as a multiple of another profile. Duals of duals would cancel near zero.
struct Derivative {
  double factor;
  Recipe recipe;
  bool cusp = false; ///< whether the kernel has no second derivative where two rows coincide
};

/// The recipe must have made a profile.
Derivative derivative(const Recipe& recipe);

} // namespace meanmap
