// The unbiased MMD² of every labelling, from one pass over the tiles.
#include "meanmap/mmd.hpp"
#include "mmd/sorted.hpp"
#include "mmd/unbiased.hpp"
#include "resampling/rounding.hpp"
#include "resampling/subset_sums.hpp"
#include "tiles/engine.hpp"
#include "tiles/sums.hpp"

namespace meanmap {
namespace {

/// The pairs of a share, and the labels of their rows and columns.
struct Region {
  Block pairs;
  Labels labels;
  Labels column_labels;
  Index total;

  Region(const LabelledBlock& a, const LabelledBlock* b, std::span<const Index> marked, Index rows)
      : pairs{Rows::all(*a.rows), Rows::all(*(b != nullptr ? *b : a).rows), b == nullptr},
        labels(a.bits, marked, pairs.a.count),
        column_labels((b != nullptr ? *b : a).bits, marked, pairs.b.count), total(rows) {
    labels.require_marked(2);
    require(total >= pairs.a.count, "a block has more rows than the total");
  }
};

/// Sums over the pairs i < j of a block, with a row of each for every kernel.
struct Sums {
  std::vector<double> marked;  ///< of pairs within the marked side, by labelling
  std::vector<double> rows;    ///< by i
  std::vector<double> columns; ///< by j
  std::vector<double> squares;
  std::vector<double> unrounded;

  Sums() = default;
  Sums(const Block& block, Index kernels)
      : rows(kernels * block.a.count), columns(kernels * block.b.count), squares(kernels),
        unrounded(kernels) {}

  template <class T> double* rows_of(const Tile<T>& tile, Index k, const Block& block) {
    return &rows[k * block.a.count + tile.row - block.a.first];
  }
  template <class T> double* columns_of(const Tile<T>& tile, Index k, const Block& block) {
    return &columns[k * block.b.count + tile.col - block.b.first];
  }
};

Sums sum_doubles(const Block& block, Tiler<double>& tiler, const Region& region, Job& job) {
  const Index kernels = std::ssize(tiler.plan().formulas);
  Sums sums(block, kernels);
  SubsetSums<double> marked(region.labels, region.column_labels, block, kernels);
  tiler.sweep(block, SubsetSums<double>::kShape, [&] {
    for (Index k = 0; k < kernels; ++k) {
      const Tile<double> tile = tiler.evaluate(k);
      add_row_sums(tile, nullptr, sums.rows_of(tile, k, block));
      add_column_sums(tile, nullptr, sums.columns_of(tile, k, block));
      sums.squares[k] += inner(tile, tile);
      marked.add(tile, k);
    }
    job.poll();
  });
  sums.marked = marked.totals();
  return sums;
}

/// The first labelling's statistic, from the values as they are.
class Unrounded {
public:
  Unrounded(const Region& region, const Block& block) : region_(region), first_(block.b.first) {
    for (const bool row_is_marked : {false, true}) {
      for (Index j = 0; j < block.b.count; ++j) {
        const int marks = static_cast<int>(row_is_marked) +
                          static_cast<int>(region.column_labels.is_marked(0, first_ + j));
        weights_[static_cast<int>(row_is_marked)].push_back(
            unbiased_mmd2(marks == 2 ? 1 : 0, marks, 2, region.labels.marked(0), region.total));
      }
    }
  }

  template <class T> [[nodiscard]] double of(const Tile<T>& tile) const {
    std::array<double, Rounder::kRows> sums{};
    for (Index i = 0, end = 0; i < tile.rows; i = end) { // runs of rows from one side
      const bool side = region_.labels.is_marked(0, tile.row + i);
      while (end < tile.rows && region_.labels.is_marked(0, tile.row + end) == side) {
        ++end;
      }
      add_row_sums(Tile<T>{0, 0, end - i, tile.cols, tile.stride, tile[i]},
                   &weights_[static_cast<int>(side)][tile.col - first_], &sums[i]);
    }
    return sum(sums);
  }

private:
  const Region& region_;
  Index first_;
  std::array<std::vector<double>, 2> weights_; ///< of each column's pair, by the side of the row
};

/// All but `unrounded` are in steps of the grids.
template <class T>
Sums sum_rounded(const Block& block, Tiler<T>& tiler, const Region& region,
                 std::span<const Grid> grids, Job& job) {
  Sums sums(block, std::ssize(grids));
  SubsetSums<Short> marked(region.labels, region.column_labels, block, std::ssize(grids));
  const Unrounded unrounded(region, block);
  Rounder rounder;
  tiler.sweep(block, SubsetSums<Short>::kShape, [&] {
    for (Index k = 0; k < std::ssize(grids); ++k) {
      const Tile<T> tile = tiler.evaluate(k);
      sums.unrounded[k] += unrounded.of(tile);
      marked.add(rounder.round(tile, grids[k].step, grids[k].steps, sums.rows_of(tile, k, block),
                               sums.columns_of(tile, k, block)),
                 k, grids[k].steps > kRoundedSteps);
      sums.squares[k] += rounder.squared_error();
    }
    job.poll();
  });
  sums.marked = marked.totals();
  return sums;
}

/// The sum over blocks of sum_block(block, tiler), with `marked` turned into the statistics.
template <class T, class SumBlock>
Sums sum_region(Engine<T>& engine, const Region& region, Index least_edge, SumBlock sum_block) {
  const Index count = region.labels.count();
  const Index kernels = engine.kernels();
  Sums whole(region.pairs, kernels);
  whole.marked.resize(kernels * count);
  engine.reduce(engine.partition({region.pairs}, least_edge), sum_block,
                [&](const Block& block, const Sums& sums) {
                  add(sums.marked, whole.marked.data());
                  add(sums.squares, whole.squares.data());
                  add(sums.unrounded, whole.unrounded.data());
                  for (Index k = 0; k < kernels; ++k) {
                    add(std::span(sums.rows).subspan(k * block.a.count, block.a.count),
                        &whole.rows[k * region.pairs.a.count + block.a.first]);
                    add(std::span(sums.columns).subspan(k * block.b.count, block.b.count),
                        &(region.pairs.triangle
                              ? whole.rows
                              : whole.columns)[k * region.pairs.b.count + block.b.first]);
                  }
                },
                {.nanoseconds = 0.01 * real(kernels * count),
                 .numbers = kernels * (count + 2 * kLargestEdge)});

  // The estimator is linear in the three sums, so the regions' values of it add.
  for (Index k = 0; k < kernels; ++k) {
    const Index down = region.pairs.a.count;
    const Index across = region.pairs.triangle ? 0 : region.pairs.b.count;
    const auto rows = std::span(whole.rows).subspan(k * down, down);
    const auto columns = std::span(whole.columns).subspan(k * across, across);
    const double all = sum(rows) + sum(columns);
    engine.job().for_each(count, real(count) * real(down), [&](Index split, int) {
      const double touching =
          region.labels.sum_marked(split, rows) + region.column_labels.sum_marked(split, columns);
      double& statistic = whole.marked[k * count + split];
      statistic =
          unbiased_mmd2(statistic, touching, all, region.labels.marked(split), region.total);
    });
  }
  return whole;
}

} // namespace

std::vector<double> kernel_constants(std::span<const Kernel> kernels, const Sample& rows,
                                     const Control& control) {
  require(rows.rows() >= 2, "typical values need two rows");
  return Engine<double>(kernels, rows, rows, control, 1).constants(Rows::all(rows));
}

PermutationShare mmd2_permutation_share(std::span<const Kernel> kernels,
                                        std::span<const double> constants, const LabelledBlock& a,
                                        const LabelledBlock* b, std::span<const Index> marked,
                                        Index total, const Control& control) {
  const Region region(a, b, marked, total);
  Engine<double> engine(kernels, *a.rows, *region.pairs.b.sample, control, region.pairs.pairs());
  engine.subtract(constants);
  Sums sums = sum_region(engine, region, 0, [&](const Block& block, Tiler<double>& tiler) {
    return sum_doubles(block, tiler, region, engine.job());
  });
  return {std::move(sums.marked), std::move(sums.squares)};
}

RoundedShare mmd2_rounded_share(std::span<const Kernel> kernels, std::span<const Grid> grids,
                                const LabelledBlock& a, const LabelledBlock* b,
                                std::span<const Index> marked, Index total, Precision precision,
                                const Control& control) {
  const Region region(a, b, marked, total);
  std::vector<double> centres;
  for (const Grid& grid : grids) {
    require(std::isnormal(grid.step) && grid.step > 0, "a grid's step must be positive");
    require(grid.steps > 0 && grid.steps <= 2 * kRoundedSteps, "a grid's steps must fit 16 bits");
    centres.push_back(grid.centre);
  }
  Sums sums = with_precision(precision, [&]<class T>(T) {
    Engine<T> engine(kernels, *a.rows, *region.pairs.b.sample, control, region.pairs.pairs());
    engine.subtract(centres);
    if (sizeof(T) == 4) { // in float64, about one value in 10^10 lies near enough to halfway
      engine.ignore_places();
    }
    // Each block sorts out the labels of its rows anew, which a small one would feel.
    const Index edge =
        region.pairs.a.count > 2 * kLargestEdge ? kLargestEdge / 2 : kLargestEdge / 4;
    return sum_region(engine, region, edge, [&](const Block& block, Tiler<T>& tiler) {
      return sum_rounded(block, tiler, region, grids, engine.job());
    });
  });
  for (Index k = 0; k < std::ssize(grids); ++k) {
    const double step = grids[k].step;
    std::for_each_n(&sums.marked[k * marked.size()], marked.size(),
                    [=](double& statistic) { statistic *= step; });
    sums.squares[k] *= step * step;
  }
  return {std::move(sums.marked), std::move(sums.squares), std::move(sums.unrounded)};
}

Resampled mmd2_from_shares(PermutationShare sum, std::span<const double> constants, Index total,
                           bool enumerated) {
  require(sum.squares.size() == constants.size(), "there must be a constant for each kernel");
  Resampled result{std::move(sum.statistics), {}, enumerated};
  for (std::size_t k = 0; k < constants.size(); ++k) {
    result.rounding.push_back(
        kTieRounding * (std::abs(constants[k]) + std::sqrt(2 * sum.squares[k]) / real(total)));
  }
  return result;
}

Resampled mmd2_permutations(std::span<const Kernel> kernels, const Sample& pooled,
                            const Splits& splits, const Resamples& resamples,
                            const Control& control) {
  const Index n = pooled.rows();
  if (n >= kFewestSorted && std::ranges::all_of(kernels, [&](const Kernel& kernel) {
        return is_sortable(kernel, pooled);
      })) {
    return sorted_permutations(kernels, pooled, splits, resamples, control);
  }
  const DrawnLabels labels = draw_labels(splits, n, 0, n, resamples, control);
  const std::vector<double> constants = kernel_constants(kernels, pooled, control);
  return mmd2_from_shares(mmd2_permutation_share(kernels, constants, {&pooled, labels.bits},
                                                 nullptr, labels.marked, n, control),
                          constants, n, labels.enumerated);
}

} // namespace meanmap
