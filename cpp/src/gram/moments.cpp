#include "gram/moments.hpp"

#include "tiles/sums.hpp"

namespace meanmap {
namespace {

Moments zeros(const Block& block, Index kernels, Index pairs) {
  return {std::vector(kernels, std::vector<double>(block.a.count)),
          std::vector(kernels, std::vector<double>(block.b.count)), std::vector<double>(pairs)};
}

} // namespace

template <class T>
Moments moments(Engine<T>& engine, const Block& region, std::span<const KernelPair> pairs) {
  const Index kernels = engine.kernels();
  Moments whole = zeros(region, kernels, std::ssize(pairs));
  engine.reduce(
      engine.partition({region}),
      [&](const Block& block, Tiler<T>& tiler) {
        Moments part = zeros(block, kernels, std::ssize(pairs));
        std::vector<Tile<T>> tiles(kernels);
        tiler.sweep(block, {}, [&] {
          for (Index k = 0; k < kernels; ++k) {
            const Tile<T>& tile = tiles[k] = tiler.evaluate(k, k);
            add_row_sums(tile, nullptr, &part.row_sums[k][tile.row - block.a.first]);
            add_column_sums(tile, nullptr, &part.column_sums[k][tile.col - block.b.first]);
          }
          for (Index p = 0; p < std::ssize(pairs); ++p) {
            part.products[p] += inner(tiles[pairs[p].first], tiles[pairs[p].second]);
          }
        });
        return part;
      },
      [&](const Block& block, const Moments& part) {
        for (Index k = 0; k < kernels; ++k) {
          add(part.row_sums[k], &whole.row_sums[k][block.a.first - region.a.first]);
          add(part.column_sums[k], &whole.column_sums[k][block.b.first - region.b.first]);
        }
        add(part.products, whole.products.data());
      },
      {.nanoseconds = 0.3 * real(kernels), .numbers = 2 * kLargestEdge * kernels});

  if (region.triangle) {
    for (Index k = 0; k < kernels; ++k) {
      add(whole.column_sums[k], whole.row_sums[k].data());
    }
    whole.column_sums = whole.row_sums;
    add(whole.products, whole.products.data());
  }
  return whole;
}

template Moments moments(Engine<float>&, const Block&, std::span<const KernelPair>);
template Moments moments(Engine<double>&, const Block&, std::span<const KernelPair>);

} // namespace meanmap
