// The consumer that multiplies tiles by vectors.
#include "linalg/linalg.hpp"
#include "meanmap/gram.hpp"
#include "runtime/shapes.hpp"
#include "tiles/engine.hpp"
#include "tiles/sums.hpp"

namespace meanmap {
namespace {

/// What a block adds to the rows of the product at its own rows and, by symmetry, at its columns.
struct Contribution {
  std::vector<double> at_rows;
  std::vector<double> at_columns;
};

template <class T> In in_float64(const Tile<T>& tile, std::vector<double>& scratch) {
  if constexpr (std::is_same_v<T, double>) {
    return {tile.values, tile.rows, tile.cols, tile.stride};
  } else {
    scratch.assign(tile.values, tile[tile.rows]);
    return {scratch.data(), tile.rows, tile.cols, tile.stride};
  }
}

template <class T>
Contribution multiply(const Block& block, Tiler<T>& tiler, In v, bool symmetric) {
  const Index width = v.cols;
  Contribution sums{std::vector<double>(block.a.count * width),
                    std::vector<double>(symmetric ? block.b.count * width : 0)};
  std::vector<double> scratch;
  tiler.sweep(block, width == 1 ? Shape{24, 128} : Shape{96, 192}, [&] {
    const Tile<T> tile = tiler.evaluate();
    double* at_rows = &sums.at_rows[(tile.row - block.a.first) * width];
    double* at_columns = symmetric ? &sums.at_columns[(tile.col - block.b.first) * width] : nullptr;
    if (width == 1) {
      add_row_sums(tile, v.data + tile.col, at_rows);
      if (symmetric) {
        add_column_sums(tile, v.data + tile.row, at_columns);
      }
      return;
    }
    const In k = in_float64(tile, scratch);
    add_product({at_rows, tile.rows, width, width}, k, v.middle_rows(tile.col, tile.cols));
    if (symmetric) {
      add_product({at_columns, tile.cols, width, width}, k.transposed(),
                  v.middle_rows(tile.row, tile.rows));
    }
  });
  return sums;
}

} // namespace

void gram_product(const Kernel& kernel, const Sample& x, const Sample* y, std::span<const double> v,
                  Index width, std::span<double> out, Precision precision, const Control& control) {
  const Block all{Rows::all(x), Rows::all(y != nullptr ? *y : x), y == nullptr};
  require(width > 0 && has_shape(v, all.b.count, width) && has_shape(out, all.a.count, width),
          "v and out must have a row for each column and row of the Gram matrix");
  std::ranges::fill(out, 0);
  with_precision(precision, [&]<class T>(T) {
    Engine<T> engine(kernel, x, *all.b.sample, control, all.pairs());
    engine.reduce(
        engine.partition({all}),
        [&](const Block& block, Tiler<T>& tiler) {
          return multiply(block, tiler, {v.data(), all.b.count, width, width}, all.triangle);
        },
        [&](const Block& block, const Contribution& sums) {
          add(sums.at_rows, &out[block.a.first * width]);
          if (all.triangle) {
            add(sums.at_columns, &out[block.b.first * width]);
          }
        },
        {.nanoseconds = 0.05 * real(width), .numbers = 2 * kLargestEdge * width});
    if (all.triangle) {
      const std::vector<double> diagonal = engine.paired(all.a, all.a);
      for (Index i = 0; i < std::ssize(out); ++i) {
        out[i] += diagonal[i / width] * v[i];
      }
    }
  });
}

} // namespace meanmap
