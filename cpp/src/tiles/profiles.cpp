// Each formula is written once. On batches it gives values, and on duals derivatives as well.
#include "tiles/profiles.hpp"

#include "tiles/cosine.hpp"
#include "tiles/dual.hpp"

#include <algorithm>
#include <string>

namespace meanmap {
namespace {

using simd::Batch;
using std::numbers::log2e;

constexpr double kSteep = std::numeric_limits<double>::infinity();
constexpr double kLeastNu = 0.01;

template <class T, class Formula> Profile<T> profile(double slope, Formula formula) {
  static_assert(Batch<T>::kSize <= kProfileOverrun);
  return {[formula](const T* in, T* out, Index count) { simd::transform(formula, in, out, count); },
          [formula](const T* in, T* out, T* slopes, T factor, Index count) {
            simd::differentiate(formula, in, out, slopes, factor, count);
          },
          slope};
}

template <class Number> Number power(Number base, Index exponent) {
  Number result = exponent % 2 == 1 ? base : 1;
  for (exponent /= 2; exponent > 0; exponent /= 2) {
    base = base * base;
    result = exponent % 2 == 1 ? result * base : result;
  }
  return result;
}

/// A Matérn kernel is a mixture of Gaussians, k = E exp(-r² / 2g) with g ~ Gamma(ν, rate ν).
/// The trapezoid rule in log g converges geometrically, so some dozens of terms give every digit.
/// With an `order` of 1, each Gaussian is divided by g, as in the derivative.
template <class T> Profile<T> gaussian_mixture(double nu, double scale, int order = 0) {
  struct Term {
    double weight;
    double rate;
  };
  const double step = 0.7 / std::sqrt(nu + 8);
  const auto density = [nu](double log_g) { return std::exp(nu * (log_g - std::expm1(log_g))); };
  const auto reach = [&](int direction) {
    int node = 0;
    while (density(node * step) > 1e-17) {
      node += direction;
    }
    return node;
  };
  const auto terms = std::make_shared<std::vector<Term>>();
  double total = 0;
  for (int node = reach(1), last = reach(-1); node >= last; --node) {
    const double rate = scale * std::exp(-node * step) * log2e / 2;
    total += density(node * step);
    if (rate < std::numeric_limits<T>::max()) {
      terms->push_back({density(node * step) * std::exp(-order * node * step), -rate});
    }
  }
  return profile<T>(nu > 1 && order == 0 ? scale * nu / (2 * nu - 2) : kSteep,
                    [terms, total](auto r2) {
                      const auto nonzero = where_zero(r2, std::numeric_limits<T>::max(), r2);
                      decltype(r2) value = 0;
                      for (const Term& term : *terms) {
                        const auto gaussian = exp2(nonzero * term.rate);
                        if (all_zero(gaussian)) {
                          break; // the rest are narrower still
                        }
                        value = value + gaussian * term.weight;
                      }
                      return where_zero(r2, 1, value * (1 / total));
                    });
}

template <class T> Profile<T> matern(double nu, double scale) {
  require(nu >= kLeastNu && nu <= 1e15, "a Matern kernel needs nu between 0.01 and 1e15");
  // The cap keeps a polynomial from overflowing where its exponential is already zero.
  const auto z = [c = 2 * nu * scale](auto r2) { return sqrt(min(r2 * c, 1e8)); };
  if (nu == 0.5) {
    return profile<T>(kSteep, [=](auto r2) { return exp2(z(r2) * -log2e); });
  }
  if (nu == 1.5 || nu == 2.5) {
    const std::array factor{nu == 2.5 ? 1.0 / 3 : 0.0, 1.0, 1.0};
    return profile<T>(1.5 * scale, [=](auto r2) {
      const auto at = z(r2);
      return polynomial(at, factor) * exp2(at * -log2e);
    });
  }
  return gaussian_mixture<T>(nu, scale);
}

/// -2 times the derivative of a Matérn kernel that is too rough for that to be another.
template <class T> Profile<T> matern_slope(double nu, double scale) {
  require(nu >= kLeastNu && nu <= 2, "this Matern kernel's slope is another Matern kernel");
  if (nu != 0.5) {
    return gaussian_mixture<T>(nu, scale, 1);
  }
  return profile<T>(kSteep, [=](auto r2) {
    const auto z = sqrt(min(r2 * scale, 1e8));
    return where_zero(z, 0, exp2(z * -log2e) * (1 / z));
  });
}

/// (1 + u)^-α with u = r² / 2α.
template <class T> Profile<T> rational_quadratic(double alpha, double scale) {
  if (const double halves = 2 * alpha; halves <= 8 && halves == std::round(halves)) {
    return profile<T>(scale / 2, [c = scale / halves, degree = static_cast<Index>(halves)](
                                     auto r2) { return power(1 / sqrt(r2 * c + 1), degree); });
  }
  return profile<T>(scale / 2, [alpha, c = scale / (2 * alpha)](auto r2) {
    const auto u = min(r2 * c, std::numeric_limits<T>::max() / 2);
    // A large α magnifies what 1 + u rounds away, so that goes back into the logarithm.
    const auto small = min(u, 1);
    const auto lost = small - ((small + 1) - 1);
    return exp2((log2(u + 1) + lost * log2e) * -alpha);
  });
}

template <class T> Profile<T> energy(double exponent, double scale) {
  if (exponent == 1) {
    return profile<T>(kSteep, [=](auto r2) { return 0 - sqrt(r2 * scale); });
  }
  if (exponent == 2) {
    return profile<T>(kSteep, [=](auto r2) { return 0 - r2 * scale; });
  }
  return profile<T>(kSteep, [=, half = exponent / 2](auto r2) {
    return where_zero(r2, 0, 0 - exp2(log2(r2 * scale) * half));
  });
}

} // namespace

template <class T> Profile<T> make_profile(const Recipe& recipe) {
  const std::string& name = recipe.name;
  const double scale = recipe.scale;
  const std::vector<double>& parameters = recipe.parameters;
  const auto parameter = [&](std::size_t i) {
    require(i < parameters.size(), "the profile needs more parameters");
    return parameters[i];
  };
  if (name == "gaussian") {
    return profile<T>(scale / 2, [c = -scale * log2e / 2](auto r2) { return exp2(r2 * c); });
  }
  if (name == "matern") {
    return matern<T>(parameter(0), scale);
  }
  if (name == "matern_slope") {
    return matern_slope<T>(parameter(0), scale);
  }
  if (name == "inverse_multiquadric") {
    return profile<T>(scale / 2, [=](auto r2) { return 1 / sqrt(r2 * scale + 1); });
  }
  if (name == "rational_quadratic") {
    return rational_quadratic<T>(parameter(0), scale);
  }
  if (name == "energy") {
    return energy<T>(parameter(0), scale);
  }
  if (name == "decay") {
    return profile<T>(scale, [c = -scale * log2e](auto r) { return exp2(r * c); });
  }
  if (name == "cosine") {
    return profile<T>(kSteep,
                      [phase = parameter(0)](auto dot) { return cosine_of_turns(dot + phase); });
  }
  if (name == "delta") {
    return profile<T>(kSteep, [](auto r) { return where_zero(r, 1, 0); });
  }
  if (name == "identity") {
    return profile<T>(kSteep, [=](auto value) { return value * scale; });
  }
  if (name == "affine") {
    return profile<T>(scale,
                      [=, offset = parameter(0)](auto value) { return value * scale + offset; });
  }
  if (name == "polynomial") {
    require(parameter(0) >= 0 && parameter(0) < 0x1p63, "the degree is out of range");
    return profile<T>(
        kSteep, [degree = static_cast<Index>(parameter(0)), c = parameter(1),
                 offset = parameter(2)](auto dot) { return power(dot * c + offset, degree); });
  }
  if (name == "exponential") {
    return profile<T>(kSteep, [c = parameter(0) * log2e](auto dot) {
      return exp2(min(dot * c, simd::kExponentBias<T> + 1));
    });
  }
  throw std::invalid_argument("no profile is named " + name);
}

Derivative derivative(const Recipe& recipe) {
  const auto& [name, scale, parameters] = recipe;
  const double first = parameters.empty() ? 0 : parameters[0];
  const Recipe one{"affine", 0, {1}};
  if (name == "gaussian") {
    return {-scale / 2, recipe};
  }
  if (name == "matern" && first - 1 >= kLeastNu) {
    const double steeper = scale * first / (first - 1);
    return {-steeper / 2, {name, steeper, {first - 1}}};
  }
  if (name == "matern") {
    return {-scale / 2, {"matern_slope", scale, parameters}, true};
  }
  if (name == "inverse_multiquadric" || name == "rational_quadratic") {
    const double alpha = name == "rational_quadratic" ? first : 0.5;
    return {-scale / 2, {"rational_quadratic", scale * (alpha + 1) / alpha, {alpha + 1}}};
  }
  if (name == "energy") {
    return first == 2 ? Derivative{-scale, one}
                      : Derivative{scale * first / 2, {name, scale, {first - 2}}, true};
  }
  if (name == "decay") {
    return {-scale, recipe, true};
  }
  if (name == "identity" || name == "affine") {
    return {scale, one};
  }
  if (name == "polynomial") {
    return {first * parameters[1],
            {name, scale, {std::max(first - 1, 0.0), parameters[1], parameters[2]}}};
  }
  if (name == "exponential") {
    return {first, recipe};
  }
  throw std::invalid_argument("the profile " + name + " has no second derivative");
}

template Profile<float> make_profile(const Recipe&);
template Profile<double> make_profile(const Recipe&);

} // namespace meanmap
