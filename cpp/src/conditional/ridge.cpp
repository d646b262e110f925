#include "gram/store.hpp"
#include "linalg/threaded.hpp"
#include "meanmap/conditional.hpp"
#include "meanmap/dense.hpp"
#include "runtime/shapes.hpp"

#include <numeric>

namespace meanmap {

bool factor_gram(const Kernel& kernel, const Sample& x, double ridge, std::span<double> out,
                 const Control& control) {
  const Index n = x.rows();
  require(std::ssize(out) == n * n, "out must hold one value for each pair");
  const Out matrix{out.data(), n, n, n};
  const Rows all = Rows::all(x);
  Engine<double> engine(kernel, x, x, control, std::pow(real(n), 3) / 3);
  engine.keep_last_digits();
  engine.for_each(
      engine.partition({Block::within(all)}),
      [&](const Block& block, Tiler<double>& tiler) { store(block, tiler, matrix.transposed()); });
  const std::vector<double> diagonal = engine.paired(all, all);
  for (Index i = 0; i < n; ++i) {
    matrix(i, i) = diagonal[i] + ridge;
  }
  return blocked_cholesky(matrix, engine.job());
}

std::vector<double> inverse_diagonal(std::span<const double> lower, Index size,
                                     const Control& control) {
  require(size > 0 && has_shape(lower, size, size), "the factor must be square");
  constexpr Index kStrip = 96;
  std::vector<double> diagonal(size);
  const double work = std::pow(real(size), 3) / 3;
  Job job(control, work);
  job.for_each(ceil_div(size, kStrip), 0.05 * work, [&](Index strip, int) {
    const Index first = strip * kStrip;
    const Matrix solved =
        inverse_columns({lower.data(), size, size, size}, first, std::min(kStrip, size - first));
    const In columns = solved.view();
    for (Index j = 0; j < columns.rows; ++j) {
      const double* column = &columns(j, 0);
      diagonal[first + j] = std::transform_reduce(column, column + columns.cols, column, 0.0);
    }
    job.advance(real(columns.rows * columns.cols * columns.cols));
  });
  return diagonal;
}

// With orthogonal features the hat matrix is F diag(1 / (norms + ridge)) Fᵀ, and leaving row i out
// divides its residual by one less its leverage.
std::vector<double> leave_one_out(std::span<const double> features, std::span<const double> norms,
                                  std::span<const double> targets, std::span<const double> ridges,
                                  const Control& control) {
  const Index rank = std::ssize(norms);
  require(rank > 0 && !features.empty() && std::ssize(features) % rank == 0,
          "features need a column for each norm");
  const Index n = std::ssize(features) / rank;
  require(!targets.empty() && std::ssize(targets) % n == 0,
          "targets need a row for each row of features");
  const Index width = std::ssize(targets) / n;
  const Index count = std::ssize(ridges);
  const In f{features.data(), n, rank, rank};
  const In t{targets.data(), n, width, width};

  std::vector<double> moments(rank * width);
  add_cross_product(features, targets, n, moments, control);
  Matrix inverses(rank, count);
  Matrix coefficients(rank, count * width);
  for (Index j = 0; j < rank; ++j) {
    for (Index k = 0; k < count; ++k) {
      inverses(j, k) = 1 / (norms[j] + ridges[k]);
      for (Index c = 0; c < width; ++c) {
        coefficients(j, k * width + c) = moments[j * width + c] * inverses(j, k);
      }
    }
  }

  constexpr Index kRun = 192;
  std::vector<double> errors(count);
  Job(control).reduce(
      ceil_div(n, kRun), 0.05 * real(n * count * width * (rank + 20)),
      [&](Index run, int) {
        const In part = f.middle_rows(run * kRun, std::min(kRun, n - run * kRun));
        Matrix squares(part.rows, rank);
        std::transform(part.data, part.data + part.rows * rank, squares.view().data,
                       [](double v) { return v * v; });
        Matrix leverages(part.rows, count);
        add_product(leverages.view(), squares.view(), inverses.view());
        Matrix fitted(part.rows, count * width);
        add_product(fitted.view(), part, coefficients.view());
        std::vector<double> sums(count);
        for (Index i = 0; i < part.rows; ++i) {
          for (Index k = 0; k < count; ++k) {
            const double stretch = 1 / std::max(1 - leverages(i, k), 1e-12);
            for (Index c = 0; c < width; ++c) {
              const double error = stretch * (t(run * kRun + i, c) - fitted(i, k * width + c));
              sums[k] += error * error;
            }
          }
        }
        return sums;
      },
      [&](Index, const std::vector<double>& sums) { add(sums, errors.data()); });
  return errors;
}

} // namespace meanmap
