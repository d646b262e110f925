// The unbiased MMD² of every labelling, from one pass over the tiles.
#include "meanmap/mmd.hpp"
#include "resampling/subset_sums.hpp"
#include "tiles/engine.hpp"
#include "tiles/sums.hpp"

namespace meanmap {
namespace {

/// Sums over the pairs i < j of a block, with a row of each for every kernel.
struct Sums {
  std::vector<double> marked;  ///< of pairs within the marked side, by labelling
  std::vector<double> rows;    ///< by i
  std::vector<double> columns; ///< by j
  std::vector<double> squares;
};

Sums sum_block(const Block& block, Tiler<double>& tiler, const Labels& labels, Index kernels,
               Job& job) {
  Sums sums{{},
            std::vector<double>(kernels * block.a.count),
            std::vector<double>(kernels * block.b.count),
            std::vector<double>(kernels)};
  SubsetSums marked(labels, block, kernels);
  tiler.sweep(block, SubsetSums::kShape, [&] {
    for (Index k = 0; k < kernels; ++k) {
      const Tile<double> tile = tiler.evaluate(k);
      add_row_sums(tile, nullptr, &sums.rows[k * block.a.count + tile.row - block.a.first]);
      add_column_sums(tile, nullptr, &sums.columns[k * block.b.count + tile.col - block.b.first]);
      sums.squares[k] += inner(tile, tile);
      marked.add(tile, k);
    }
    job.poll();
  });
  sums.marked = marked.totals();
  return sums;
}

/// `within` sums the pairs of the m marked rows, `touching` their rows of K, and `all` every row.
double unbiased(double within, double touching, double all, double m, double n) {
  const double between = touching - 2 * within;
  return 2 * within / (m * (m - 1)) + (all - touching - between) / (n * (n - 1)) -
         2 * between / (m * n);
}

} // namespace

Resampled mmd2_permutations(std::span<const Kernel> kernels, const Sample& pooled,
                            const Splits& splits, const Resamples& resamples,
                            const Control& control) {
  const Block all = Block::within(Rows::all(pooled));
  const Index n = pooled.rows();
  Engine<double> engine(kernels, pooled, pooled, control, all.pairs());
  const Labels labels(splits, n, resamples, engine.job());
  const Index count = labels.count();
  labels.require_marked(2);
  const std::vector<double> constants = engine.subtract_constants(all.a);

  Resampled result{std::vector<double>(engine.kernels() * count), {}, labels.enumerated()};
  std::vector row_sums(engine.kernels(), std::vector<double>(n));
  std::vector<double> squares(engine.kernels());
  engine.reduce(
      engine.partition({all}),
      [&](const Block& block, Tiler<double>& tiler) {
        return sum_block(block, tiler, labels, engine.kernels(), engine.job());
      },
      [&](const Block& block, const Sums& sums) {
        add(sums.marked, result.statistics.data());
        add(sums.squares, squares.data());
        for (Index k = 0; k < engine.kernels(); ++k) {
          add({&sums.rows[k * block.a.count], std::size_t(block.a.count)},
              &row_sums[k][block.a.first]);
          add({&sums.columns[k * block.b.count], std::size_t(block.b.count)},
              &row_sums[k][block.b.first]);
        }
      },
      {.nanoseconds = 0.01 * real(engine.kernels() * count),
       .numbers = engine.kernels() * (count + 2 * kLargestEdge)});

  for (Index k = 0; k < engine.kernels(); ++k) {
    const double total = sum(row_sums[k]);
    engine.job().for_each(count, real(count) * real(n), [&](Index b, int) {
      double& statistic = result.statistics[k * count + b];
      statistic = unbiased(statistic, labels.sum_marked(b, row_sums[k].data()), total,
                           real(labels.marked(b)), real(n - labels.marked(b)));
    });
    result.rounding.push_back(kTieRounding *
                              (std::abs(constants[k]) + std::sqrt(squares[k] / all.pairs())));
  }
  return result;
}

} // namespace meanmap
