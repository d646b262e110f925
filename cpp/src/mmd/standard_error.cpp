// The variance of the unbiased MMD², term by term of its Hoeffding decomposition:
//
//   4 Var f(X) / m + 4 Var f(Y) / n + 2 A / (m (m - 1)) + 2 C / (n (n - 1)) + 4 D / (m n),
//
// where f is the witness, and A, C and D are the mean squares of the doubly centred kernel within
// x, within y and between them. The last three terms are all that is left when x and y agree.
#include "gram/moments.hpp"
#include "meanmap/mmd.hpp"
#include "tiles/origin.hpp"

namespace meanmap {
namespace {

double squared_norm(const std::vector<double>& values) { return dot(values, values.data()); }

/// An unbiased estimate of A or C.
double centred_square_within(const Moments& k) {
  const std::vector<double>& rows = k.row_sums[0];
  const double n = real(std::ssize(rows));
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

/// The variance over one sample of its estimated witness, from its sums with itself and the other.
double witness_variance(const std::vector<double>& own, const std::vector<double>& other,
                        double others) {
  const double n = real(std::ssize(own));
  const double mean = (sum(own) / (n - 1) - sum(other) / others) / n;
  double squares = 0;
  for (std::size_t i = 0; i < own.size(); ++i) {
    const double deviation = own[i] / (n - 1) - other[i] / others - mean;
    squares += deviation * deviation;
  }
  return squares / (n - 1);
}

} // namespace

Estimate mmd2_estimate(const Kernel& kernel, const Sample& x, const Sample& y, Precision precision,
                       const Control& control) {
  require(x.rows() >= 4 && y.rows() >= 4, "a standard error needs four rows on each side");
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

  const double a = centred_square_within(xx);
  const double c = centred_square_within(yy);
  const double d = centred_square_between(xy);
  // The noise in an estimated witness adds to its variance, and is taken out again.
  const double over_x = witness_variance(xx.row_sums[0], xy.row_sums[0], n) -
                        a * (m - 2) / ((m - 1) * (m - 1)) - d / n;
  const double over_y = witness_variance(yy.row_sums[0], xy.column_sums[0], m) -
                        c * (n - 2) / ((n - 1) * (n - 1)) - d / m;
  const double first_order = std::max(4 * over_x / m + 4 * over_y / n, 0.0);
  const double second_order = 2 * a / (m * (m - 1)) + 2 * c / (n * (n - 1)) + 4 * d / (m * n);
  return {sum(xx.row_sums[0]) / (m * (m - 1)) + sum(yy.row_sums[0]) / (n * (n - 1)) -
              2 * sum(xy.row_sums[0]) / (m * n),
          std::sqrt(first_order + second_order)};
}

} // namespace meanmap
