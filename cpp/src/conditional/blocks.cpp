// Each worker takes whole blocks: it stores a block's Gram matrix, inverts it, and then pulls the
// error back through the tiles to the rows.
#include "gram/store.hpp"
#include "meanmap/conditional.hpp"
#include "runtime/shapes.hpp"
#include "tiles/pullback.hpp"

#include <cmath>
#include <numeric>

namespace meanmap {
namespace {

struct Share {
  BlockSlopes slopes;
  Increments by_rows;
};

/// A = (K + ridge I)⁻¹ on a block's rows.
Matrix inverse_gram(Tiler<double>& tiler, const Block& block, double ridge) {
  const Index n = block.a.count;
  Matrix matrix(n, n);
  store(block, tiler, matrix.view().transposed(), block.a.first, block.a.first);
  std::vector<double> diagonal(n);
  tiler.paired(block.a, block.a, diagonal.data());
  for (Index i = 0; i < n; ++i) {
    matrix(i, i) = diagonal[i] + ridge;
  }
  require(cholesky(matrix.view()), "the kernel is not positive definite on these rows");
  invert_factored(matrix.view());
  return matrix;
}

/// The derivative of Σ e² by K. With α = A t, e_i = α_i / A_ii and u_i = e_i / A_ii, it is
/// 2 A diag(e u) A − A u αᵀ − α uᵀ A, summed over the targets.
Matrix by_gram(Out inverse, In weights, In errors) {
  const Index n = inverse.rows;
  Matrix scaled(n, errors.cols);
  std::vector<double> roots(n);
  for (Index i = 0; i < n; ++i) {
    for (Index t = 0; t < errors.cols; ++t) {
      scaled(i, t) = errors(i, t) / inverse(i, i);
      roots[i] += errors(i, t) * scaled(i, t);
    }
    roots[i] = std::sqrt(roots[i]);
  }
  Matrix solved(n, errors.cols);
  add_product(solved.view(), inverse, scaled.view());
  for (Index i = 0; i < n; ++i) {
    std::ranges::transform(roots, std::span(&inverse(i, 0), n), &inverse(i, 0), std::multiplies{});
  }
  Matrix slopes(n, n);
  add_square(slopes.view(), inverse, 2);
  mirror_lower(slopes.view());
  add_product(slopes.view(), solved.view(), weights.transposed(), -1);
  add_product(slopes.view(), weights, solved.view().transposed(), -1);
  return slopes;
}

/// The chain rule from K, whose diagonal is constant, to the rows and the distances' weights.
void pull_back(Tiler<double>& tiler, const Block& block, In by_pairs, const Gradient& gradient,
               Share& share) {
  Pullback<double> pullback(tiler, {&gradient, 1}, block);
  std::vector<double>& by_distances = share.slopes.by_distances;
  std::vector<double> products;
  pullback.sweep([&] {
    const Tile<double> tile = pullback.evaluate();
    const In own =
        by_pairs.block(tile.row - block.a.first, tile.col - block.b.first, tile.rows, tile.cols);
    pullback.add(0, own);
    products.assign(by_distances.empty() ? 0 : tile.rows * tile.stride, 0);
    for (Index i = 0; i < tile.rows && !products.empty(); ++i) {
      std::transform(tile[i], tile[i] + tile.cols, &own(i, 0), &products[i * tile.stride],
                     std::multiplies{});
    }
    for (Index k = 0; k < std::ssize(by_distances); ++k) {
      const double* distances = tiler.evaluate(k + 1).values;
      by_distances[k] -=
          2 * std::transform_reduce(products.begin(), products.end(), distances, 0.0);
    }
  });
  share.by_rows = pullback.finish(2);
}

} // namespace

BlockSlopes block_errors(std::span<const Kernel> kernels, const Sample& x,
                         std::span<const Index> ends, std::span<const double> targets, double ridge,
                         std::span<double> errors, bool differentiate, std::span<double> by_rows,
                         const Control& control) {
  const Index width = std::ssize(targets) / std::max<Index>(x.rows(), 1);
  require(!kernels.empty() && width > 0 && has_shape(targets, x.rows(), width) &&
              errors.size() == targets.size(),
          "targets and errors need a row for each row");
  std::vector<Block> blocks;
  double work = 0;
  for (Index first = 0; const Index end : ends) {
    require(first < end && end <= x.rows(), "the blocks must ascend within the rows");
    blocks.push_back(Block::within(Rows::all(x).part(first, end - first)));
    work += std::pow(real(end - first), 3);
    first = end;
  }
  Engine<double> engine(kernels, x, x, control, real(x.rows()));
  const BlockSlopes zero{0, std::vector<double>(kernels.size() - 1)};
  BlockSlopes total = zero;
  engine.job().reduce(
      std::ssize(blocks), engine.nanoseconds(work / 32),
      [&](Index piece, int worker) {
        const Block& block = blocks[piece];
        const Index n = block.a.count;
        Matrix inverse = inverse_gram(engine.tiler(worker), block, ridge);
        Matrix weights(n, width);
        add_product(weights.view(), inverse.view(),
                    {&targets[block.a.first * width], n, width, width});
        const Out own{&errors[block.a.first * width], n, width, width};
        for (Index i = 0; i < n; ++i) {
          for (Index t = 0; t < width; ++t) {
            own(i, t) = weights(i, t) / inverse(i, i);
          }
        }
        Share share{zero, {}};
        if (differentiate) {
          const Matrix by_pairs = by_gram(inverse.view(), weights.view(), own);
          for (Index i = 0; i < n; ++i) {
            share.slopes.by_ridge += by_pairs(i, i);
          }
          pull_back(engine.tiler(worker), block, by_pairs.view(), {&x, 0, by_rows}, share);
        }
        engine.job().advance(real(n));
        return share;
      },
      [&](Index, const Share& share) {
        total.by_ridge += share.slopes.by_ridge;
        add(share.slopes.by_distances, total.by_distances.data());
        share.by_rows.commit();
      },
      8);
  return total;
}

} // namespace meanmap
