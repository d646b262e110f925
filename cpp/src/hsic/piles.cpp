// ‖Σ_a C[a, π(a)]‖² for permutations π of a few piles, from the Gram matrix of the blocks C[a, b].
// Once that is known, a permutation costs piles² / 2 additions, however many the features.
#include "linalg/linalg.hpp"
#include "meanmap/hsic.hpp"
#include "runtime/job.hpp"
#include "runtime/shapes.hpp"

namespace meanmap {
namespace {

constexpr Index kMostPiles = 64;
constexpr Index kBand = 8; // features of x in one rank update
constexpr Index kPermutations = 1024;
constexpr auto kUnpaired = "each permutation must name a pile of y for each pile of x";

/// The features of one kernel.
struct Run {
  Index first;
  Index count;
};

std::vector<Run> runs_of(std::span<const Index> widths) {
  require(!widths.empty() && std::ranges::min(widths) >= 0 && std::ranges::max(widths) >> 20 == 0,
          "each variable needs a kernel, and each kernel fewer than a million features");
  std::vector<Run> runs;
  Index first = 0;
  for (const Index width : widths) {
    runs.push_back({first, width});
    first += width;
  }
  return runs;
}

/// Every block C[a, b], deal after deal, and within a deal at a · piles + b.
std::vector<In> blocks_of(std::span<const PileCovariances> deals) {
  const Run x = runs_of(deals.front().x_widths).back();
  const Run y = runs_of(deals.front().y_widths).back();
  const Index rows = x.first + x.count;
  const Index cols = y.first + y.count;
  std::vector<In> blocks;
  for (const auto& [values, piles, x_widths, y_widths] : deals) {
    require(piles > 0 && piles <= kMostPiles, "there must be from 1 to 64 piles");
    require(std::ranges::equal(x_widths, deals.front().x_widths) &&
                std::ranges::equal(y_widths, deals.front().y_widths),
            "all deals must have the same features");
    const In all{values.data(), piles * rows, piles * cols, piles * cols};
    require(has_shape(values, all.rows, all.cols),
            "the covariances must have a block for each pair of piles");
    for (Index block = 0; block < piles * piles; ++block) {
      blocks.push_back(all.block(block / piles * rows, block % piles * cols, rows, cols));
    }
  }
  return blocks;
}

/// The lower triangle of the blocks' inner products, on some features.
Matrix block_gram(std::span<const In> blocks, Run x, Run y, Job& job) {
  const Index count = std::ssize(blocks);
  Matrix gram(count, count);
  job.reduce(
      y.count > 0 ? ceil_div(x.count, kBand) : 0, 0.02 * real(count * count * x.count * y.count),
      [&](Index band, int) {
        const Index height = std::min(kBand, x.count - band * kBand);
        Matrix flat(count, height * y.count);
        for (Index block = 0; block < count; ++block) {
          copy(blocks[block].block(x.first + band * kBand, y.first, height, y.count),
               {&flat(block, 0), height, y.count, y.count});
        }
        std::vector<double> part(count * count);
        add_square({part.data(), count, count, count}, flat.view());
        return part;
      },
      [&](Index, const std::vector<double>& part) { add(part, &gram(0, 0)); }, 2);
  return gram;
}

/// A pile of x: its first block, and the piles of y that it may meet.
struct Pile {
  Index first_block;
  Index partners;
};

std::vector<Pile> piles_of(std::span<const PileCovariances> deals) {
  std::vector<Pile> piles;
  Index first = 0;
  for (const PileCovariances& deal : deals) {
    for (Index a = 0; a < deal.piles; ++a, first += deal.piles) {
      piles.push_back({first, deal.piles});
    }
  }
  return piles;
}

double permuted_norm(const Matrix& gram, std::span<const Pile> piles, const Index* permutation) {
  double total = 0;
  for (Index a = 0; a < std::ssize(piles); ++a) {
    require(permutation[a] >= 0 && permutation[a] < piles[a].partners, kUnpaired);
    const Index block = piles[a].first_block + permutation[a];
    total += gram(block, block);
    for (Index c = 0; c < a; ++c) {
      total += 2 * gram(block, piles[c].first_block + permutation[c]);
    }
  }
  return total;
}

} // namespace

Resampled hsic_pile_permutations(const PileCovariances& covariances,
                                 std::span<const Index> permutations, const Control& control) {
  return hsic_pile_permutations(std::span(&covariances, 1), permutations, control);
}

Resampled hsic_pile_permutations(std::span<const PileCovariances> deals,
                                 std::span<const Index> permutations, const Control& control) {
  require(!deals.empty(), "there must be a deal of piles");
  const std::vector<In> blocks = blocks_of(deals);
  const std::vector<Pile> piles = piles_of(deals);
  const std::vector<Run> x_runs = runs_of(deals.front().x_widths);
  const std::vector<Run> y_runs = runs_of(deals.front().y_widths);
  const Index width = std::ssize(piles);
  require(!permutations.empty() && std::ssize(permutations) % width == 0, kUnpaired);

  const Index count = std::ssize(permutations) / width;
  Resampled result;
  Job job(control, real(std::ssize(x_runs) * std::ssize(y_runs) * count));
  for (const Run x : x_runs) {
    for (const Run y : y_runs) {
      const Matrix gram = block_gram(blocks, x, y, job);
      double trace = 0;
      for (Index block = 0; block < std::ssize(blocks); ++block) {
        trace += gram(block, block);
      }
      result.rounding.push_back(kTieRounding * trace);
      result.statistics.resize(result.statistics.size() + count);
      const std::span<double> row = std::span(result.statistics).last(count);
      job.for_each(ceil_div(count, kPermutations), real(count * width * width),
                   [&](Index piece, int) {
                     const Index first = piece * kPermutations;
                     const Index end = std::min(count, first + kPermutations);
                     for (Index b = first; b < end; ++b) {
                       row[b] = permuted_norm(gram, piles, &permutations[b * width]);
                     }
                     job.advance(real(end - first));
                   });
    }
  }
  return result;
}

} // namespace meanmap
