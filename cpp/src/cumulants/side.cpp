#include "cumulants/side.hpp"

#include <cmath>

namespace meanmap {
namespace {

constexpr int kPowerRounds = 40;
/// The atoms whose pairs are summed. A variable with few features needs few.
constexpr Index kFewestPaired = 256;
constexpr Index kMostPaired = 2048;

std::vector<double> squared_norms(const Atoms& atoms) {
  std::vector<double> squares(atoms.size());
  for (Index a = 0; a < atoms.size(); ++a) {
    squares[a] = atoms.squared_norm(a);
  }
  return squares;
}

/// Each value becomes change(value, its stratum's mean, its stratum's rows).
template <class Change>
std::vector<double> by_stratum(std::vector<double> values, const Atoms& atoms, const Strata& strata,
                               Change change) {
  for (Index s = 0; s < strata.count(); ++s) {
    const double n = real(strata.sizes[s]);
    double mean = 0;
    for (const Index a : atoms.in(s)) {
      mean += atoms.counts[a] / n * values[a];
    }
    for (const Index a : atoms.in(s)) {
      values[a] = change(values[a], mean, n);
    }
  }
  return values;
}

double less_mean(double value, double mean, double /*n*/) { return value - mean; }

/// The entry of Δ, from that of the centred matrix's diagonal.
double delta(double value, double mean, double n) {
  return (n > 2 ? n / (n - 2) * (value - mean) : 0) + (n > 1 ? n / (n - 1) * mean : 0);
}

/// tr (A - D)³ for D = HΔH, where A = ΦΦᵀ has the eigenvalues of the scatter matrix C.
double triangles(const Atoms& atoms, const Matrix& c, std::span<const double> deltas,
                 const Strata& strata, Job& job) {
  const Index width = atoms.width();
  Matrix cofactor(width, width); // C² - 3 ΦᵀΔΦ
  add_product(cofactor.view(), c.view(), c.view());
  constexpr Index kRows = 1024;
  for (Index first = 0; first < atoms.size(); first += kRows) {
    const In some = atoms.features.view().middle_rows(first, std::min(kRows, atoms.size() - first));
    Matrix weighted(some.rows, width);
    for (Index i = 0; i < some.rows; ++i) {
      std::ranges::transform(atoms[first + i], &weighted(i, 0), [&](double value) {
        return atoms.counts[first + i] * deltas[first + i] * value;
      });
    }
    add_product(cofactor.view(), some.transposed(), weighted.view(), -3);
    job.poll();
  }
  double total = dot(std::span(c.view().data, width * width), &cofactor(0, 0));

  std::vector<double> pull(width);
  for (Index s = 0; s < strata.count(); ++s) {
    const double n = std::max(real(strata.sizes[s]), 1.0);
    std::ranges::fill(pull, 0);
    double first = 0;
    double second = 0;
    for (const Index a : atoms.in(s)) {
      const double weighted = atoms.counts[a] * deltas[a];
      first += weighted / n;
      second += weighted * deltas[a] / n;
      total += weighted * deltas[a] * (3 * atoms.squared_norm(a) - deltas[a] * (1 - 3 / n));
      for (Index k = 0; k < width; ++k) {
        pull[k] += weighted * atoms[a][k];
      }
    }
    total += first * (first * first - 3 * second) - 3 * dot(pull, pull.data()) / n;
  }
  return total;
}

std::vector<double> times(In matrix, std::span<const double> vector) {
  std::vector<double> product(matrix.rows);
  for (Index i = 0; i < matrix.rows; ++i) {
    product[i] = dot(vector, &matrix(i, 0));
  }
  return product;
}

/// By power iteration. Where it is slow the leading eigenvalues are close, and any mix will do.
std::vector<double> leading_axis(const Matrix& c) {
  std::vector<double> axis(c.view().rows);
  for (Index k = 0; k < std::ssize(axis); ++k) {
    axis[k] = c(k, k) * (1 + 1 / std::sqrt(real(k + 2)));
  }
  for (int round = 0; round < kPowerRounds; ++round) {
    axis = times(c.view(), axis);
    const double norm = std::sqrt(dot(axis, axis.data()));
    std::ranges::for_each(axis, [=](double& value) { value = norm > 0 ? value / norm : 0; });
  }
  return axis;
}

Side describe(const Atoms& atoms, std::span<const double> deltas, std::span<const double> marks,
              const Strata& strata, const Classes& classes, Index paired, Job& job) {
  const Matrix c = scatter(atoms, 0, atoms.size(), job);
  Side side{std::vector<RowSums>(strata.count()),
            Pairs(atoms, deltas, marks, strata, classes, paired, job),
            triangles(atoms, c, deltas, strata, job)};

  const std::vector<double> axis = leading_axis(c);
  const std::vector<double> image = times(c.view(), axis);
  const std::vector<double> lead = times(atoms.features.view(), axis);
  std::vector<double> squares(lead.size());
  std::ranges::transform(lead, lead, squares.begin(), std::multiplies{});
  const std::vector<double> lead_deltas = by_stratum(squares, atoms, strata, delta);
  const double whole = std::pow(dot(atoms.counts, squares.data()), 2);
  double shared = dot(image, image.data());
  double own = whole;
  for (Index s = 0; s < strata.count(); ++s) {
    RowSums& sums = side.rows[s];
    for (const Index i : atoms.in(s)) {
      const double u = atoms.counts[i] * marks[i];
      const double a2 = atoms.counts[i] * squares[i];
      sums.u2 += u * marks[i];
      sums.u3 += u * marks[i] * marks[i];
      sums.ua += u * lead[i];
      sums.a2 += a2;
      sums.a3 += a2 * lead[i];
      sums.a4 += a2 * squares[i];
      shared -= a2 * deltas[i];
      own -= a2 * lead_deltas[i];
    }
  }
  side.lead_share = own > 1e-9 * whole ? std::clamp(shared / own, 0.0, 1.0) : 0;
  return side;
}

} // namespace

Side Side::of_x(const Atoms& atoms, const Strata& strata, const Classes& classes, Job& job) {
  const std::vector<double> squares = squared_norms(atoms);
  return describe(atoms, by_stratum(squares, atoms, strata, delta),
                  by_stratum(squares, atoms, strata, less_mean), strata, classes,
                  std::clamp(32 * atoms.width(), kFewestPaired, kMostPaired), job);
}

Side Side::of_target(const Atoms& atoms, std::span<const double> discounts, const Strata& strata,
                     const Classes& classes, Job& job) {
  const std::vector<double> deltas = by_stratum(squared_norms(atoms), atoms, strata, delta);
  std::vector<double> marks(deltas.size());
  std::ranges::transform(deltas, discounts, marks.begin(), std::minus{});
  return describe(atoms, deltas, by_stratum(marks, atoms, strata, less_mean), strata, classes,
                  kMostPaired, job);
}

} // namespace meanmap
