// The variance of the unbiased MMD², term by term of its Hoeffding decomposition:
//
//   4 Var f(X) / m + 4 Var f(Y) / n + 2 A / (m (m - 1)) + 2 C / (n (n - 1)) + 4 D / (m n),
//
// where f is the witness, and A, C and D are the mean squares of the doubly centred kernel within
// x, within y and between them. The last three terms are all that is left when x and y agree.
#include "gram/moments.hpp"
#include "tiles/origin.hpp"
#include "tiles/pullback.hpp"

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

std::vector<double> deviations(std::span<const double> values) {
  const double mean = sum(values) / real(std::ssize(values));
  std::vector<double> centred(values.begin(), values.end());
  std::ranges::for_each(centred, [=](double& value) { value -= mean; });
  return centred;
}

/// Within x, within y, and between them.
template <class V> using ByRegion = std::array<V, 3>;

ByRegion<Block> regions(const Sample& x, const Sample& y) {
  return {Block::within(Rows::all(x)), Block::within(Rows::all(y)), {Rows::all(x), Rows::all(y)}};
}

template <class T> ByRegion<Moments> moments_of(Engine<T>& engine, const ByRegion<Block>& blocks) {
  engine.subtract_constants(blocks[0].a);
  const std::array square{KernelPair{0, 0}};
  return {moments(engine, blocks[0], square), moments(engine, blocks[1], square),
          moments(engine, blocks[2], square)};
}

VarianceTerms terms_of(const ByRegion<Moments>& sums) {
  const auto& [xx, yy, xy] = sums;
  const double m = real(std::ssize(xx.row_sums[0]));
  const double n = real(std::ssize(yy.row_sums[0]));
  VarianceTerms terms{
      sum(xx.row_sums[0]) / (m * (m - 1)) + sum(yy.row_sums[0]) / (n * (n - 1)) -
          2 * sum(xy.row_sums[0]) / (m * n),
      {centred_square_within(xx), centred_square_within(yy), centred_square_between(xy)},
      {}};
  for (std::size_t i = 0; i < xx.row_sums[0].size(); ++i) {
    terms.witness.push_back(xx.row_sums[0][i] / (m - 1) - xy.row_sums[0][i] / n);
  }
  for (std::size_t i = 0; i < yy.row_sums[0].size(); ++i) {
    terms.witness.push_back(xy.column_sums[0][i] / m - yy.row_sums[0][i] / (n - 1));
  }
  return terms;
}

/// The variance, with its derivatives by A, C and D, and by the witness at x and at y.
struct Variance {
  double value = 0;
  ByRegion<double> by_squares{};
  std::array<std::vector<double>, 2> by_witness;

  Variance(const VarianceTerms& terms, Index x_rows) {
    const std::span<const double> witness(terms.witness);
    by_witness = {deviations(witness.first(x_rows)), deviations(witness.subspan(x_rows))};
    const std::array sizes{real(x_rows), real(std::ssize(witness) - x_rows)};
    // The noise in an estimated witness adds to its variance, and is taken out again.
    ByRegion<double> noise{0, 0, 8 / (sizes[0] * sizes[1])};
    by_squares[2] = 4 / (sizes[0] * sizes[1]);
    double first_order = 0;
    for (const Index side : {0, 1}) {
      const double n = sizes[side];
      first_order += 4 * squared_norm(by_witness[side]) / (n * (n - 1));
      noise[side] = 4 * (n - 2) / (n * (n - 1) * (n - 1));
      by_squares[side] = 2 / (n * (n - 1));
    }
    first_order = std::max(first_order - dot(noise, terms.squares.data()), 0.0);
    value = first_order + dot(by_squares, terms.squares.data());

    const double kept = first_order > 0 ? 1 : 0;
    for (const Index region : {0, 1, 2}) {
      by_squares[region] =
          terms.squares[region] > 0 ? by_squares[region] - kept * noise[region] : 0;
    }
    for (const Index side : {0, 1}) {
      const double factor = 8 * kept / (sizes[side] * (sizes[side] - 1));
      std::ranges::for_each(by_witness[side], [=](double& slope) { slope *= factor; });
    }
  }
};

/// The derivative of the variance by a region's k_ij: own × k_ij + down[i] + across[j].
struct Slopes {
  double own;
  std::vector<double> down;
  std::vector<double> across;
};

Slopes slopes_within(const Moments& k, const Variance& variance, Index side) {
  const std::vector<double>& rows = k.row_sums[0];
  const double n = real(std::ssize(rows));
  const double half_mean = sum(rows) / (2 * (n - 1));
  Slopes slopes{4 * variance.by_squares[side] / (n * (n - 3)), {}, {}};
  for (std::size_t i = 0; i < rows.size(); ++i) {
    slopes.down.push_back((side == 0 ? 1 : -1) * variance.by_witness[side][i] / (n - 1) -
                          slopes.own * (rows[i] - half_mean) / (n - 2));
  }
  slopes.across = slopes.down;
  return slopes;
}

Slopes slopes_between(const Moments& k, const Variance& variance) {
  const double m = real(std::ssize(k.row_sums[0]));
  const double n = real(std::ssize(k.column_sums[0]));
  Slopes slopes{2 * variance.by_squares[2] / ((m - 1) * (n - 1)), deviations(k.row_sums[0]),
                k.column_sums[0]};
  for (std::size_t i = 0; i < slopes.down.size(); ++i) {
    slopes.down[i] = -(variance.by_witness[0][i] + slopes.own * slopes.down[i]) / n;
  }
  for (std::size_t j = 0; j < slopes.across.size(); ++j) {
    slopes.across[j] = (variance.by_witness[1][j] - slopes.own * slopes.across[j]) / m;
  }
  return slopes;
}

} // namespace

VarianceTerms mmd2_terms(const Kernel& kernel, const Sample& x, const Sample& y,
                         Precision precision, const Control& control) {
  require(x.rows() >= 2 && y.rows() >= 2, "the unbiased MMD² needs two rows on each side");
  const double rows = real(x.rows() + y.rows());
  return with_precision(precision, [&]<class T>(T) {
    Engine<T> engine(centred(kernel, x), x, y, control, rows * rows / 2);
    return terms_of(moments_of(engine, regions(x, y)));
  });
}

Estimate mmd2_estimate(const Kernel& kernel, const Sample& x, const Sample& y, Precision precision,
                       const Control& control) {
  require(x.rows() >= 4 && y.rows() >= 4, "a standard error needs four rows on each side");
  const VarianceTerms terms = mmd2_terms(kernel, x, y, precision, control);
  return {terms.value, std::sqrt(Variance(terms, x.rows()).value)};
}

double mmd2_variance_gradient(const Kernel& kernel, const Variable& x, const Variable& y,
                              Precision precision, const Control& control) {
  require(x.rows->rows() >= 4 && y.rows->rows() >= 4, "a variance needs four rows on each side");
  const std::array gradients{Gradient::of(x), Gradient::of(y)};
  require(x.rows != y.rows && !has_direction(gradients),
          "x and y must be two objects, without directions");
  const ByRegion<Block> blocks = regions(*x.rows, *y.rows);
  const double rows = real(x.rows->rows() + y.rows->rows());
  return with_precision(precision, [&]<class T>(T) {
    Engine<T> engine(centred(kernel, *x.rows), *x.rows, *y.rows, control, rows * rows);
    const ByRegion<Moments> sums = moments_of(engine, blocks);
    const Variance variance(terms_of(sums), x.rows->rows());
    const ByRegion<Slopes> all{slopes_within(sums[0], variance, 0),
                               slopes_within(sums[1], variance, 1),
                               slopes_between(sums[2], variance)};
    const std::array wanted{!x.gradient.empty(), !y.gradient.empty()};
    const double unit = std::pow(rows, -4); // keeps the slopes within the range of float32
    for (const Index region : {0, 1, 2}) {
      if (region < 2 ? !wanted[region] : !wanted[0] && !wanted[1]) {
        continue;
      }
      pull_back(engine, {blocks[region]}, gradients, unit, [&](const Block&, auto& pullback) {
        const Tile<T> tile = pullback.evaluate();
        const Slopes& slopes = all[region];
        pullback.add(0, [tile, factor = 1 / unit, own = slopes.own, down = &slopes.down[tile.row],
                         across = &slopes.across[tile.col]](Index i, Index j) {
          return factor * (own * tile[i][j] + down[i] + across[j]);
        });
      });
    }
    return variance.value;
  });
}

} // namespace meanmap
