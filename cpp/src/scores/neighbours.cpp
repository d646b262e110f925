// The nearest rows of a reference, by insertion into a short sorted list.
#include "meanmap/scores.hpp"
#include "tiles/engine.hpp"

namespace meanmap {
namespace {

constexpr Index kPieceRows = 192;
constexpr Index kLanes = simd::kLanes<float>;

void insert(std::span<float> distances, Index* numbers, float distance, Index number) {
  Index at = std::ssize(distances) - 1;
  for (; at > 0 && distances[at - 1] > distance; --at) {
    distances[at] = distances[at - 1];
    numbers[at] = numbers[at - 1];
  }
  distances[at] = distance;
  numbers[at] = number;
}

void offer(const Tile<float>& tile, Index i, std::span<float> distances, Index* numbers) {
  for (Index first = 0; first < tile.cols; first += kLanes) {
    if (simd::all(simd::load(tile[i] + first) >= distances.back())) {
      continue;
    }
    for (Index j = first; j < first + kLanes; ++j) { // the padding is zero
      if (tile[i][j] < distances.back() && tile[i][j] > 0) {
        insert(distances, numbers, tile[i][j], tile.col + j);
      }
    }
  }
}

} // namespace

Neighbours nearest_rows(const Kernel& distance, const Sample& rows, const Sample& reference,
                        Index count, const Control& control) {
  require(count > 0 && count <= 1024, "the neighbours must number from 1 to 1,024");
  const Index n = rows.rows();
  Engine<float> engine(distance, rows, reference, control, real(n));
  engine.ignore_places();
  Neighbours found{std::vector<Index>(n * count, -1), std::vector<double>(n * count)};
  engine.job().for_each(
      ceil_div(n, kPieceRows), engine.nanoseconds(real(n * reference.rows())),
      [&](Index piece, int worker) {
        const Rows some = Rows::all(rows).part(piece * kPieceRows, kPieceRows);
        std::vector distances(some.count * count, std::numeric_limits<float>::infinity());
        Tiler<float>& tiler = engine.tiler(worker);
        tiler.sweep({some, Rows::all(reference)}, {}, [&] {
          const Tile<float> tile = tiler.evaluate();
          for (Index i = 0; i < tile.rows; ++i) {
            const Index row = tile.row + i;
            offer(tile, i, std::span(distances).subspan((row - some.first) * count, count),
                  &found.numbers[row * count]);
          }
        });
        std::ranges::transform(distances, &found.distances[some.first * count],
                               [](float value) { return std::isinf(value) ? 0 : value; });
        engine.job().advance(real(some.count));
      });
  return found;
}

} // namespace meanmap
