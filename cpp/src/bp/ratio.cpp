// The held-out loss that chooses an edge's bandwidth and ridge.
#include "linalg/linalg.hpp"
#include "meanmap/bp.hpp"
#include "runtime/job.hpp"

#include <array>
#include <cmath>

namespace meanmap {
namespace {

constexpr Index kRun = 512;

/// Sums over some rows of z = (a, b, 1) times its transpose, in the lower triangle.
Matrix second_moments(In a, In b, Job& job) {
  const Index size = a.cols + b.cols + 1;
  Matrix total(size, size);
  job.reduce(
      ceil_div(a.rows, kRun), 0.03 * real(a.rows * size * size),
      [&](Index piece, int) {
        const Index count = std::min(kRun, a.rows - piece * kRun);
        Matrix z(size, count);
        for (Index i = 0; i < count; ++i) {
          for (Index j = 0; j + 1 < size; ++j) {
            z(j, i) = j < a.cols ? a(piece * kRun + i, j) : b(piece * kRun + i, j - a.cols);
          }
          z(size - 1, i) = 1;
        }
        std::vector<double> sums(size * size);
        add_square({sums.data(), size, size, size}, z.view());
        return sums;
      },
      [&](Index, const std::vector<double>& sums) { add(sums, &total(0, 0)); }, 4);
  return total;
}

/// One side's second moment, and the covariance of the two, from a matrix of sums.
class Averages {
public:
  Averages(Matrix sums, Index a_cols)
      : sums_(std::move(sums)), last_(sums_.view().rows - 1), starts_{0, a_cols, last_} {}

  [[nodiscard]] double rows() const { return sums_(last_, last_); }

  [[nodiscard]] Matrix square(Index side) const {
    const Index first = starts_[side];
    const Index size = starts_[side + 1] - first;
    Matrix result(size, size);
    for (Index i = 0; i < size; ++i) {
      for (Index j = 0; j <= i; ++j) {
        result(i, j) = result(j, i) = sums_(first + i, first + j) / rows();
      }
    }
    return result;
  }

  [[nodiscard]] Matrix covariance() const {
    Matrix result(starts_[1], last_ - starts_[1]);
    for (Index i = 0; i < starts_[1]; ++i) {
      for (Index j = starts_[1]; j < last_; ++j) {
        result(i, j - starts_[1]) =
            (sums_(j, i) - sums_(last_, i) * sums_(last_, j) / rows()) / rows();
      }
    }
    return result;
  }

private:
  Matrix sums_;
  Index last_;
  std::array<Index, 3> starts_;
};

/// right = (square + ridge · its trace)⁻¹ right. False if rounding left no factor.
bool solve_with_ridge(Matrix square, double ridge, Out right) {
  double trace = 0;
  for (Index i = 0; i < right.rows; ++i) {
    trace += square(i, i);
  }
  for (Index i = 0; i < right.rows; ++i) {
    square(i, i) += ridge * trace;
  }
  if (!cholesky(square.view())) {
    return false;
  }
  solve_lower(square.view(), right);
  solve_upper(square.view().transposed(), right);
  return true;
}

/// With g = aᵀ W b: ½ E g² over independent pairs, less the covariance that W explains.
double loss(const Averages& fitted, const Averages& held, double ridge) {
  Matrix weights = fitted.covariance();
  const Out w = weights.view();
  if (!solve_with_ridge(fitted.square(0), ridge, w) ||
      !solve_with_ridge(fitted.square(1), ridge, w.transposed())) {
    return INFINITY;
  }
  Matrix left(w.rows, w.cols);
  Matrix both = held.covariance();
  add_product(left.view(), held.square(0).view(), w);
  add_product(both.view(), left.view(), held.square(1).view(), -0.5);
  return -dot({w.data, static_cast<std::size_t>(w.rows * w.cols)}, &both(0, 0));
}

} // namespace

std::vector<double> ratio_losses(std::span<const double> a, std::span<const double> b, Index rows,
                                 std::span<const Index> fold_ends, std::span<const double> ridges,
                                 const Control& control) {
  require(rows > 0 && !a.empty() && !b.empty() && std::ssize(a) % rows == 0 &&
              std::ssize(b) % rows == 0,
          "both ends need features for every row");
  const In left{a.data(), rows, std::ssize(a) / rows, std::ssize(a) / rows};
  const In right{b.data(), rows, std::ssize(b) / rows, std::ssize(b) / rows};
  const Index size = left.cols + right.cols + 1;
  const Index folds = std::ssize(fold_ends);
  Job job(control);

  std::vector<Matrix> parts;
  Matrix total(size, size);
  for (Index fold = 0, first = 0; fold <= folds; ++fold) {
    const Index count = (fold < folds ? std::max(fold_ends[fold], first) : rows) - first;
    require(fold == folds || (count > 0 && count < rows && first + count <= rows),
            "each fold must hold some of the rows, and not all");
    parts.push_back(
        second_moments(left.middle_rows(first, count), right.middle_rows(first, count), job));
    add({&parts.back()(0, 0), static_cast<std::size_t>(size * size)}, &total(0, 0));
    first += count;
  }

  std::vector<double> losses(ridges.size());
  for (Index fold = 0; fold < folds; ++fold) {
    Matrix others = total;
    std::transform(&others(0, 0), &others(0, 0) + size * size, &parts[fold](0, 0), &others(0, 0),
                   std::minus{});
    const Averages fitted(std::move(others), left.cols);
    const Averages held(std::move(parts[fold]), left.cols);
    job.for_each(
        std::ssize(ridges), 0.1 * real(std::ssize(ridges) * size * size * size), [&](Index r, int) {
          losses[r] += loss(fitted, held, ridges[r]) * held.rows() / real(fold_ends.back());
        });
  }
  return losses;
}

} // namespace meanmap
