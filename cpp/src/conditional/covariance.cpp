#include "lowrank/features.hpp"
#include "meanmap/conditional.hpp"

namespace meanmap {

void feature_covariance(const Kernel& kernel, const Sample& pivots, std::span<const double> lower,
                        const Sample& x, std::span<const double> weights, std::span<double> out,
                        const Control& control) {
  const Index rank = pivots.rows();
  require(std::ssize(lower) == rank * rank && out.size() == lower.size() &&
              (weights.empty() || std::ssize(weights) == x.rows()),
          "lower and out must be square in the pivots, with a weight for each row");
  Engine<double> engine(kernel, pivots, x, control, real(x.rows()));
  engine.keep_last_digits();
  // Long pieces amortise the serial reduction of their results.
  const Index piece_rows = kFeatureRun * std::clamp<Index>(x.rows() / (256 * kFeatureRun), 1, 8);
  std::vector<Buffer<double>> scratch(engine.job().threads());
  std::ranges::fill(out, 0);
  engine.job().reduce(
      ceil_div(x.rows(), piece_rows), 2 * feature_nanoseconds(engine, x.rows(), rank),
      [&](Index piece, int worker) {
        const Rows own = Rows::all(x).part(piece * piece_rows, piece_rows);
        std::vector<double> sums(rank * rank);
        for (Index first = 0; first < own.count; first += kFeatureRun) {
          const Rows rows = own.part(first, kFeatureRun);
          const In block = features(engine.tiler(worker), pivots, {lower.data(), rank, rank, rank},
                                    rows, scratch[worker]);
          if (weights.empty()) {
            add_square({sums.data(), rank, rank, rank}, block);
          } else {
            Matrix weighted(rank, rows.count);
            for (Index j = 0; j < rank; ++j) {
              std::transform(&block(j, 0), &block(j, 0) + rows.count, &weights[rows.first],
                             &weighted(j, 0), std::multiplies{});
            }
            add_product({sums.data(), rank, rank, rank}, weighted.view(), block.transposed());
          }
          engine.job().advance(real(rows.count));
        }
        return sums;
      },
      [&](Index, const std::vector<double>& sums) { add(sums, out.data()); },
      std::clamp<Index>((Index{1} << 21) / (rank * rank + 1), 2, 32));
  mirror_lower({out.data(), rank, rank, rank});
}

} // namespace meanmap
