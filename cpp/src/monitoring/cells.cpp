#include "meanmap/monitoring.hpp"
#include "runtime/job.hpp"

#include <cmath>

namespace meanmap {

void find_cells(std::span<const double> cuts, Index columns, std::span<const double> values,
                std::span<Index> out, const Control& control) {
  require(columns > 0 && std::ssize(cuts) % columns == 0 && std::ssize(values) % columns == 0 &&
              out.size() == values.size(),
          "cuts, values and out must have the same columns");
  constexpr Index kRows = 512;
  const Index each = std::ssize(cuts) / columns;
  const Index rows = std::ssize(values) / columns;
  Job(control).for_each(
      ceil_div(rows, kRows), 0.3 * real(rows) * real(std::ssize(cuts)), [&](Index piece, int) {
        for (Index i = piece * kRows; i < std::min((piece + 1) * kRows, rows); ++i) {
          for (Index j = 0; j < columns; ++j) {
            const double value = values[i * columns + j];
            Index below = 0;
            for (const double cut : cuts.subspan(j * each, each)) {
              below += static_cast<Index>(cut < value);
            }
            out[i * columns + j] = std::isnan(value) ? each + 1 : below;
          }
        }
      });
}

} // namespace meanmap
