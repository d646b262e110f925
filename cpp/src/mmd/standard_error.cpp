// The variance of the unbiased MMD², term by term of its Hoeffding decomposition:
//
//   4 Var f(X) / m + 4 Var f(Y) / n + 2 A / (m (m - 1)) + 2 C / (n (n - 1)) + 4 D / (m n),
//
// where f is the witness, and A, C and D are the mean squares of the doubly centred kernel within
// x, within y and between them. The last three terms are all that is left when x and y agree.
#include "gram/moments.hpp"
#include "meanmap/mmd.hpp"
#include "tiles/origin.hpp"

#include <limits>

namespace meanmap {
namespace {

double squared_norm(const std::vector<double>& values) { return dot(values, values.data()); }

/// An unbiased estimate of A or C.
double centred_square_within(const Moments& k) {
  const std::vector<double>& rows = k.row_sums[0];
  const double n = real(std::ssize(rows));
  if (n < 4) {
    return std::numeric_limits<double>::quiet_NaN();
  }
  const double all = sum(rows);
  return std::max(
      (k.products[0] - 2 * squared_norm(rows) / (n - 2) + all * all / ((n - 1) * (n - 2))) /
          (n * (n - 3)),
      0.0);
}

/// An unbiased estimate of D.
double centred_square_between(const Moments& k) {
  const double m = real(std::ssize(k.row_sums[0]));
  const double n = real(std::ssize(k.column_sums[0]));
  const double all = sum(k.row_sums[0]);
  return std::max((k.products[0] - squared_norm(k.row_sums[0]) / n -
                   squared_norm(k.column_sums[0]) / m + all * all / (m * n)) /
                      ((m - 1) * (n - 1)),
                  0.0);
}

double variance(std::span<const double> values) {
  const double mean = sum(values) / real(std::ssize(values));
  double squares = 0;
  for (const double value : values) {
    squares += (value - mean) * (value - mean);
  }
  return squares / real(std::ssize(values) - 1);
}

} // namespace

VarianceTerms mmd2_terms(const Kernel& kernel, const Sample& x, const Sample& y,
                         Precision precision, const Control& control) {
  require(x.rows() >= 2 && y.rows() >= 2, "the unbiased MMD² needs two rows on each side");
  const double m = real(x.rows());
  const double n = real(y.rows());
  const auto [xx, yy, xy] = with_precision(precision, [&]<class T>(T) {
    Engine<T> engine(centred(kernel, x), x, y, control, (m + n) * (m + n) / 2);
    engine.subtract_constants(Rows::all(x));
    const std::array square{KernelPair{0, 0}};
    return std::array{moments(engine, Block::within(Rows::all(x)), square),
                      moments(engine, Block::within(Rows::all(y)), square),
                      moments(engine, {Rows::all(x), Rows::all(y)}, square)};
  });

  VarianceTerms terms{
      sum(xx.row_sums[0]) / (m * (m - 1)) + sum(yy.row_sums[0]) / (n * (n - 1)) -
          2 * sum(xy.row_sums[0]) / (m * n),
      {centred_square_within(xx), centred_square_within(yy), centred_square_between(xy)},
      {}};
  for (Index i = 0; i < x.rows(); ++i) {
    terms.witness.push_back(xx.row_sums[0][i] / (m - 1) - xy.row_sums[0][i] / n);
  }
  for (Index i = 0; i < y.rows(); ++i) {
    terms.witness.push_back(xy.column_sums[0][i] / m - yy.row_sums[0][i] / (n - 1));
  }
  return terms;
}

Estimate mmd2_estimate(const Kernel& kernel, const Sample& x, const Sample& y, Precision precision,
                       const Control& control) {
  require(x.rows() >= 4 && y.rows() >= 4, "a standard error needs four rows on each side");
  const double m = real(x.rows());
  const double n = real(y.rows());
  const VarianceTerms terms = mmd2_terms(kernel, x, y, precision, control);
  const auto [a, c, d] = terms.squares;
  const std::span<const double> witness(terms.witness);
  // The noise in an estimated witness adds to its variance, and is taken out again.
  const double over_x =
      variance(witness.first(x.rows())) - a * (m - 2) / ((m - 1) * (m - 1)) - d / n;
  const double over_y =
      variance(witness.last(y.rows())) - c * (n - 2) / ((n - 1) * (n - 1)) - d / m;
  const double first_order = std::max(4 * over_x / m + 4 * over_y / n, 0.0);
  const double second_order = 2 * a / (m * (m - 1)) + 2 * c / (n * (n - 1)) + 4 * d / (m * n);
  return {terms.value, std::sqrt(first_order + second_order)};
}

} // namespace meanmap
