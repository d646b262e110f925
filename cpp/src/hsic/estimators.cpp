// HSIC and its moments under permutation, from row sums and inner products of the two matrices.
#include "gram/moments.hpp"
#include "meanmap/hsic.hpp"

namespace meanmap {
namespace {

/// One kernel matrix, by its diagonal and the sums of its rows without and with it.
struct Margins {
  std::vector<double> diagonal;
  std::vector<double> off_diagonal;
  std::vector<double> rows;

  Margins(std::vector<double> own, const std::vector<double>& others)
      : diagonal(std::move(own)), off_diagonal(others), rows(others) {
    add(diagonal, rows.data());
  }
};

/// tr(KHLH), where `product` is Σ k_ij l_ij off the diagonal.
double centred_product(const Margins& k, const Margins& l, double product) {
  const double n = real(std::ssize(k.rows));
  return product + dot(k.diagonal, l.diagonal.data()) - 2 * dot(k.rows, l.rows.data()) / n +
         sum(k.rows) * sum(l.rows) / (n * n);
}

/// What one centred matrix A brings to the mean and variance of tr(A P B Pᵀ) over permutations P.
struct Spread {
  double trace = 0;
  double overall = 0;
  double diagonal = 0;
};

Spread spread(const Margins& k, double squares) {
  const double n = real(std::ssize(k.rows));
  const double mean = sum(k.rows) / (n * n);
  double trace = 0;
  double diagonal_squares = 0;
  for (std::size_t i = 0; i < k.rows.size(); ++i) {
    const double entry = k.diagonal[i] - 2 * k.rows[i] / n + mean;
    trace += entry;
    diagonal_squares += entry * entry;
  }
  return {trace, (n - 1) * squares - trace * trace,
          n * (n + 1) * diagonal_squares - (n - 1) * (trace * trace + 2 * squares)};
}

} // namespace

Hsic hsic(const Kernel& x_kernel, const Kernel& y_kernel, const Sample& both, Precision precision,
          const Control& control) {
  require(both.rows() >= 2, "HSIC needs two rows");
  const double n = real(both.rows());
  return with_precision(precision, [&]<class T>(T) {
    const Rows all = Rows::all(both);
    Engine<T> engine(std::array{x_kernel, y_kernel}, both, both, control, n * n / 2);
    const std::vector<double> constants = engine.subtract_constants(all);
    const Moments sums = moments(engine, Block::within(all),
                                 std::array{KernelPair{0, 1}, KernelPair{0, 0}, KernelPair{1, 1}});
    const Margins k(engine.paired(all, all, 0), sums.row_sums[0]);
    const Margins l(engine.paired(all, all, 1), sums.row_sums[1]);
    const double kl = centred_product(k, l, sums.products[0]);
    const double kk = centred_product(k, k, sums.products[1]);
    const double ll = centred_product(l, l, sums.products[2]);
    const auto varies = [&](double squares, double constant) {
      return std::sqrt(squares) > n * std::abs(constant) * 4 * std::numeric_limits<T>::epsilon();
    };
    const bool both_vary = varies(kk, constants[0]) && varies(ll, constants[1]);

    const Spread a = spread(k, kk);
    const Spread b = spread(l, ll);
    Hsic result{kl / (n * n), NAN, both_vary ? kl / (std::sqrt(kk) * std::sqrt(ll)) : 0,
                a.trace * b.trace / (n - 1) / (n * n), NAN};
    if (n >= 4) {
      result.unbiased =
          (sums.products[0] + sum(k.off_diagonal) * sum(l.off_diagonal) / ((n - 1) * (n - 2)) -
           2 * dot(k.off_diagonal, l.off_diagonal.data()) / (n - 2)) /
          (n * (n - 3));
      const double variance = 2 * a.overall * b.overall / ((n - 1) * (n - 1) * (n + 1) * (n - 2)) +
                              a.diagonal * b.diagonal / ((n + 1) * n * (n - 1) * (n - 2) * (n - 3));
      result.null_variance = both_vary ? variance / std::pow(n, 4) : 0;
    }
    return result;
  });
}

} // namespace meanmap
