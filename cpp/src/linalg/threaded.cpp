// Eigen's one-thread routines, run over blocks whose sizes depend on the shapes alone.
#include "linalg/threaded.hpp"

#include "meanmap/dense.hpp"

#include <cmath>

namespace meanmap {
namespace {

void add_product(Out out, In a, In b, const Control& control) {
  const Index size = out.rows * out.cols;
  const Index edge = size > Index{1536} * 1536 ? 384 : size > Index{384} * 384 ? 192 : 96;
  const Index across = ceil_div(out.cols, edge);
  Job(control).for_each(
      ceil_div(out.rows, edge) * across, 0.05 * real(a.cols) * real(size), [&](Index piece, int) {
        const Index i = piece / across * edge;
        const Index j = piece % across * edge;
        const Out block =
            out.block(i, j, std::min(edge, out.rows - i), std::min(edge, out.cols - j));
        add_product(block, a.middle_rows(i, block.rows), b.middle_cols(j, block.cols));
      });
}

/// The outer sizes of a product of two matrices that share `inner`.
std::pair<Index, Index> product_shape(std::span<const double> a, std::span<const double> b,
                                      Index inner, std::span<const double> out) {
  require(inner > 0 && std::ssize(a) % inner == 0 && std::ssize(b) % inner == 0 &&
              std::ssize(out) == (std::ssize(a) / inner) * (std::ssize(b) / inner),
          "the shapes of a product do not fit");
  return {std::ssize(a) / inner, std::ssize(b) / inner};
}

Out square(std::span<double> a, Index size) {
  require(size > 0 && std::ssize(a) % size == 0 && std::ssize(a) / size == size,
          "the matrix must be square");
  return {a.data(), size, size, size};
}

} // namespace

bool blocked_cholesky(Out a, Job& job) {
  const Index step = a.rows > 3000 ? 256 : 96;
  const Index edge = a.rows > 3000 ? 384 : 288;
  for (Index k = 0; k < a.rows; k += step) {
    const Index width = std::min(step, a.rows - k);
    const Index rest = a.rows - k - width;
    const Out corner = a.block(k, k, width, width);
    if (!cholesky(corner)) {
      return false;
    }
    // A copy of the panel has short strides, so the products read it quickly.
    Matrix panel(rest, width);
    job.for_each(ceil_div(rest, 96), 0.05 * real(rest * width * width), [&](Index piece, int) {
      const Out own = panel.view().middle_rows(96 * piece, std::min<Index>(96, rest - 96 * piece));
      const Out place = a.block(k + width + 96 * piece, k, own.rows, width);
      copy(place, own);
      solve_lower(corner, own.transposed());
      copy(own, place);
    });
    std::vector<std::pair<Index, Index>> blocks;
    for (Index gap = round_up(rest, edge) - edge; gap >= 0; gap -= edge) { // the half blocks last
      for (Index j = 0; j + gap < rest; j += edge) {
        blocks.emplace_back(j + gap, j);
      }
    }
    job.for_each(std::ssize(blocks), 0.02 * real(rest * rest * width), [&](Index piece, int) {
      const auto [i, j] = blocks[piece];
      const Out block =
          a.block(k + width + i, k + width + j, std::min(edge, rest - i), std::min(edge, rest - j));
      const In rows = panel.view().middle_rows(i, block.rows);
      i == j ? add_square(block, rows, -1)
             : add_product(block, rows, panel.view().middle_rows(j, block.cols).transposed(), -1);
    });
    job.advance((std::pow(real(rest + width), 3) - std::pow(real(rest), 3)) / 3);
  }
  return true;
}

void add_cross_product(std::span<const double> a, std::span<const double> b, Index rows,
                       std::span<double> out, const Control& control) {
  const auto [m, n] = product_shape(a, b, rows, out);
  add_product({out.data(), m, n, n}, In{a.data(), rows, m, m}.transposed(), {b.data(), rows, n, n},
              control);
}

void add_matrix_product(std::span<const double> a, std::span<const double> b, Index inner,
                        std::span<double> out, const Control& control) {
  const auto [m, n] = product_shape(a, b, inner, out);
  add_product({out.data(), m, n, n}, {a.data(), m, inner, inner}, {b.data(), inner, n, n}, control);
}

bool factor_symmetric(std::span<double> a, Index size, const Control& control) {
  Job job(control, std::pow(real(size), 3) / 3);
  return blocked_cholesky(square(a, size), job);
}

std::vector<double> diagonalise(std::span<double> a, Index size) {
  return diagonalise(square(a, size));
}

} // namespace meanmap
