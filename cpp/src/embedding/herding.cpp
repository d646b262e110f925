#include "meanmap/embedding.hpp"
#include "tiles/engine.hpp"

namespace meanmap {

// With t points chosen, adding x changes the squared distance of their mean from the target f by a
// constant less 2 / (t + 1)² times (t + 1) f(x) - Σ k(x, chosen) - k(x, x) / 2.
std::vector<Index> herd(const Kernel& kernel, const Sample& candidates,
                        std::span<const double> target, Index count, const Control& control) {
  require(candidates.rows() > 0 && std::ssize(target) == candidates.rows(),
          "there must be a value for each candidate");
  const Rows all = Rows::all(candidates);
  Engine<double> engine(kernel, candidates, candidates, control, real(count) * real(all.count));
  std::vector<double> gains = engine.paired(all, all);
  std::ranges::for_each(gains, [](double& gain) { gain /= -2; });

  std::vector<Index> chosen;
  while (std::ssize(chosen) < count) {
    add(target, gains.data());
    chosen.push_back(std::ranges::max_element(gains) - gains.begin());
    engine.for_each(engine.partition({{all.part(chosen.back(), 1), all}}),
                    [&](const Block& block, Tiler<double>& tiler) {
                      tiler.sweep(block, {6, 192}, [&] {
                        const Tile<double> tile = tiler.evaluate();
                        std::transform(&gains[tile.col], &gains[tile.col] + tile.cols, tile[0],
                                       &gains[tile.col], std::minus{});
                      });
                    });
  }
  return chosen;
}

} // namespace meanmap
