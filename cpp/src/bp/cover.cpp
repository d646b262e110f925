#include "gram/store.hpp"
#include "meanmap/bp.hpp"

namespace meanmap {

Cover cover(const Kernel& kernel, const Sample& x, Index most, const Control& control) {
  const Rows all = Rows::all(x);
  require(all.count > 0 && most > 0, "a cover needs a row and a cell");
  Engine<double> engine(kernel, x, x, control, real(all.count) * real(most));
  const std::vector<double> diagonal = engine.paired(all, all);
  const double rounding = 1e-13 * std::ranges::max(diagonal);

  Cover result{{}, std::vector<Index>(all.count)};
  std::vector<double> distances(all.count, std::numeric_limits<double>::infinity());
  std::vector<double> column(all.count);
  for (Index pick = 0, cell = 0; cell < most && !result.exact; ++cell) {
    result.picks.push_back(pick);
    engine.for_each(engine.partition({{all.part(pick, 1), all}}),
                    [&](const Block& block, Tiler<double>& tiler) {
                      store(block, tiler, Out{column.data(), 1, all.count, all.count}, pick, 0);
                    });
    distances[pick] = 0;
    result.cell_of_row[pick] = cell;
    std::vector<double> totals(cell + 1);
    std::vector<Index> farthest(result.picks);
    for (Index i = 0; i < all.count; ++i) {
      const double distance = diagonal[i] + diagonal[pick] - 2 * column[i];
      if (distances[i] > 0 && distance < distances[i]) {
        distances[i] = distance > rounding ? distance : 0;
        result.cell_of_row[i] = cell;
      }
      const Index own = result.cell_of_row[i];
      totals[own] += distances[i];
      farthest[own] = distances[i] > distances[farthest[own]] ? i : farthest[own];
    }
    const auto widest = std::ranges::max_element(totals);
    result.exact = *widest == 0;
    pick = farthest[widest - totals.begin()];
  }
  return result;
}

} // namespace meanmap
