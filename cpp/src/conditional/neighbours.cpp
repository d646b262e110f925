// The nearest rows in feature space, by selection from strips of a Gram matrix.
#include "gram/store.hpp"
#include "meanmap/conditional.hpp"
#include "runtime/shapes.hpp"

#include <cmath>

namespace meanmap {

void feature_neighbours(const Kernel& kernel, const Sample& queries, const Sample& x, Index count,
                        std::span<Index> numbers, std::span<double> distances,
                        const Control& control) {
  const Index n = x.rows();
  require(0 < count && count <= n && std::ssize(numbers) == queries.rows() * count &&
              distances.size() == numbers.size(),
          "each query needs room for its neighbours, which cannot outnumber the rows");
  constexpr Index kStrip = 48;
  Engine<double> engine(kernel, queries, x, control, real(queries.rows()));
  const std::vector<double> norms = engine.paired(Rows::all(x), Rows::all(x));
  engine.job().for_each(
      ceil_div(queries.rows(), kStrip), engine.nanoseconds(real(queries.rows() * n), 5),
      [&](Index piece, int worker) {
        const Rows some = Rows::all(queries).part(piece * kStrip, kStrip);
        Matrix strip(some.count, n);
        store({some, Rows::all(x)}, engine.tiler(worker), strip.view(), some.first);
        std::vector<std::pair<double, Index>> found(n);
        for (Index i = 0; i < some.count; ++i) {
          for (Index j = 0; j < n; ++j) {
            const double distance = norms[j] - 2 * strip(i, j);
            found[j] = {std::isnan(distance) ? HUGE_VAL : distance, j};
          }
          std::nth_element(found.begin(), found.begin() + count - 1, found.end());
          std::sort(found.begin(), found.begin() + count);
          for (Index k = 0, at = (some.first + i) * count; k < count; ++k) {
            std::tie(distances[at + k], numbers[at + k]) = found[k];
          }
        }
        engine.job().advance(real(some.count));
      });
}

} // namespace meanmap
