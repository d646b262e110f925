// The consumer that averages tiles over pairs of bags.
//
// Tiles ignore the bags' borders, so tiny bags fill them as well as large ones. Rows are summed
// first, a vector at a time, which leaves one row per bag to be summed over ragged runs of columns.
#include "linalg/linalg.hpp"
#include "meanmap/bags.hpp"
#include "tiles/engine.hpp"
#include "tiles/sums.hpp"

namespace meanmap {
namespace {

constexpr Index kStripBags = 96; ///< whose summed rows stay in L2
constexpr Index kChains = 4;     ///< summed rows that share a walk over the runs of columns

void check(const Bags& bags) {
  require(bags.count() > 0 && bags.offsets.front() == 0 &&
              bags.offsets.back() == bags.rows.rows() &&
              std::ranges::adjacent_find(bags.offsets, std::greater_equal{}) == bags.offsets.end(),
          "offsets must rise from zero to the number of rows");
}

/// The parts of consecutive bags that lie in a run of rows.
struct Runs {
  Index first_bag;
  std::vector<Index> cuts{0}; ///< counted from the run's first row
  std::vector<double> weights;

  Runs(const Bags& bags, Rows rows)
      : first_bag(std::ranges::upper_bound(bags.offsets, rows.first) - bags.offsets.begin() - 1) {
    for (Index bag = first_bag; cuts.back() < rows.count; ++bag) {
      cuts.push_back(std::min(bags.offsets[bag + 1] - rows.first, rows.count));
      weights.push_back(1 / real(bags.size(bag)));
    }
  }

  [[nodiscard]] Index count() const { return std::ssize(weights); }
};

/// out[j] += Σ tile[i][j] over from <= i < to, padding included.
template <class T> void add_rows(const Tile<T>& tile, Index from, Index to, double* out) {
  constexpr Index kWide = simd::kLanes<double>;
  for (Index j = 0; j < tile.stride; j += kMicroVectors * kWide) {
    std::array<simd::Vec<double>, kMicroVectors> sums;
    simd::unroll<kMicroVectors>([&](Index v) { sums[v] = simd::load(out + j + v * kWide); });
    for (Index i = from; i < to; ++i) {
      simd::unroll<kMicroVectors>(
          [&](Index v) { sums[v] += simd::load_wide(tile[i] + j + v * kWide); });
    }
    simd::unroll<kMicroVectors>([&](Index v) { simd::store(out + j + v * kWide, sums[v]); });
  }
}

/// Row r of `strip` becomes the sum of the block's rows in run r.
template <class T> void sum_rows(const Block& block, const Runs& runs, Tiler<T>& tiler, Out strip) {
  std::fill_n(strip.data, strip.rows * strip.stride, 0);
  tiler.sweep(block, {}, [&] {
    const Tile<T> tile = tiler.evaluate();
    const Index top = tile.row - block.a.first;
    Index run = std::ranges::upper_bound(runs.cuts, top) - runs.cuts.begin() - 1;
    for (Index from = 0; from < tile.rows; ++run) {
      const Index to = std::min(runs.cuts[run + 1] - top, tile.rows);
      add_rows(tile, from, to, &strip(run, tile.col - block.b.first));
      from = to;
    }
  });
}

/// means(r, c) = the sum of row r of the strip over run c, weighted for both its bags.
void sum_columns(In strip, const Runs& down, const Runs& across, Out means) {
  for (Index r = 0; r < down.count(); r += kChains) {
    const double* rows = &strip(r, 0);
    std::array<double, kChains> weights{};
    std::copy_n(&down.weights[r], std::min(kChains, down.count() - r), weights.begin());
    for (Index c = 0; c < across.count(); ++c) {
      std::array<double, kChains> sums{};
      for (Index j = across.cuts[c]; j < across.cuts[c + 1]; ++j) {
        simd::unroll<kChains>([&](Index i) { sums[i] += rows[i * strip.stride + j]; });
      }
      const double weight = across.weights[c];
      simd::unroll<kChains>([&](Index i) { means(r + i, c) = sums[i] * weights[i] * weight; });
    }
  }
}

/// to += from, where `from` is row-major, in the order in which `to` is stored.
void add_matrix(In from, Out to) {
  if (!to.row_major) {
    from = from.transposed();
    to = to.transposed();
  }
  for (Index i = 0; i < to.rows; ++i) {
    for (Index j = 0; j < to.cols; ++j) {
      to.data[i * to.stride + j] += from(i, j);
    }
  }
}

/// Some entries of the result, from the corner (row, col).
struct Patch {
  Index row;
  Index col;
  Matrix values;
};

struct Averages {
  const Bags& x;
  const Bags& y;
  bool symmetric;
  Out out;

  /// Within a bag this adds twice, as each pair is met once.
  void add(Index row, Index col, In values) const {
    add_matrix(values, out.block(row, col, values.rows, values.cols));
    if (symmetric) {
      add_matrix(values, out.transposed().block(row, col, values.rows, values.cols));
    }
  }

  /// Adds the entries that are this block's alone. Those of its first and last bags, which other
  /// blocks may share, are returned.
  template <class T> std::vector<Patch> add_own(const Block& block, Tiler<T>& tiler) const {
    const Runs all(x, block.a);
    const Runs across(y, block.b);
    const Index height = round_up(std::min(all.count(), kStripBags), kChains);
    const Index width = across.count();
    const Index stride = round_up(block.b.count, kMicroCols<T>) + simd::kLanes<double>;
    Buffer<double> scratch;
    const Out strip{scratch.reserve(height * (stride + width)), height, block.b.count, stride};
    const Out means{strip.data + height * stride, height, width, width};

    std::vector<Patch> shared;
    for (Index first = 0; first < all.count(); first += height) {
      const Index last = std::min(first + height, all.count());
      const Rows rows = block.a.part(all.cuts[first], all.cuts[last] - all.cuts[first]);
      const Runs down(x, rows);
      sum_rows({rows, block.b, block.triangle}, down, tiler, strip);
      sum_columns(strip, down, across, means);

      const auto defer = [&](Index i, Index j, Index tall, Index wide) {
        shared.push_back({down.first_bag + i, across.first_bag + j, Matrix(tall, wide)});
        copy(means.block(i, j, tall, wide), shared.back().values.view());
      };
      const Index top = first == 0 ? 1 : 0;
      const Index tall = down.count() - top - (last == all.count() ? 1 : 0);
      if (tall <= 0 || width <= 2) {
        defer(0, 0, down.count(), width);
        continue;
      }
      defer(0, 0, top, width);
      defer(top + tall, 0, down.count() - top - tall, width);
      defer(top, 0, tall, 1);
      defer(top, width - 1, tall, 1);
      add(down.first_bag + top, across.first_bag + 1, means.block(top, 1, tall, width - 2));
    }
    return shared;
  }
};

/// out[bag * step] += the share of the pairs of a row with itself.
template <class T> void add_self_pairs(Engine<T>& engine, const Bags& x, double* out, Index step) {
  const std::vector<double> values = engine.paired(Rows::all(x.rows), Rows::all(x.rows));
  for (Index bag = 0; bag < x.count(); ++bag) {
    const double size = real(x.size(bag));
    out[bag * step] += sum(std::span(values).subspan(x.offsets[bag], x.size(bag))) / size / size;
  }
}

} // namespace

void bag_gram(const Kernel& kernel, const Bags& x, const Bags* y, std::span<double> out,
              Precision precision, const Control& control) {
  const Bags& others = y != nullptr ? *y : x;
  check(x);
  check(others);
  const Index width = others.count();
  const Averages averages{x, others, y == nullptr, {out.data(), x.count(), width, width}};
  require(std::ssize(out) == x.count() * width, "out must hold one value for each pair of bags");
  const Block all{Rows::all(x.rows), Rows::all(others.rows), averages.symmetric};
  with_precision(precision, [&]<class T>(T) {
    Engine<T> engine(kernel, x.rows, others.rows, control, all.pairs());
    engine.job().for_each(x.count(), real(std::ssize(out)),
                          [&](Index bag, int) { std::fill_n(&averages.out(bag, 0), width, 0); });
    engine.reduce(
        engine.partition({all}),
        [&](const Block& block, Tiler<T>& tiler) { return averages.add_own(block, tiler); },
        [&](const Block&, const std::vector<Patch>& shared) {
          for (const Patch& patch : shared) {
            averages.add(patch.row, patch.col, patch.values.view());
          }
        },
        {.numbers = 4 * kLargestEdge});
    if (averages.symmetric) {
      add_self_pairs(engine, x, out.data(), x.count() + 1);
    }
  });
}

std::vector<double> bag_gram_diagonal(const Kernel& kernel, const Bags& x, Precision precision,
                                      const Control& control) {
  check(x);
  std::vector<Block> regions;
  double pairs = 0;
  for (Index bag = 0; bag < x.count(); ++bag) {
    regions.push_back(Block::within(Rows::all(x.rows).part(x.offsets[bag], x.size(bag))));
    pairs += regions.back().pairs();
  }
  std::vector<double> norms(x.count());
  with_precision(precision, [&]<class T>(T) {
    Engine<T> engine(kernel, x.rows, x.rows, control, pairs);
    engine.reduce(
        engine.partition(regions),
        [](const Block& block, Tiler<T>& tiler) {
          double sum = 0;
          tiler.sweep(block, {}, [&] { sum += total(tiler.evaluate()); });
          return sum;
        },
        [&](const Block& block, double sum) {
          const double size = real(x.size(block.region));
          norms[block.region] += 2 * sum / size / size;
        });
    add_self_pairs(engine, x, norms.data(), 1);
  });
  return norms;
}

} // namespace meanmap
