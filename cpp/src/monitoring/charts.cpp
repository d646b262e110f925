// A monitor and its simulation take the same step, so their run lengths agree.
#include "meanmap/monitoring.hpp"
#include "runtime/job.hpp"
#include "runtime/random.hpp"
#include "runtime/shapes.hpp"
#include "runtime/underflow.hpp"
#include "tiles/simd.hpp"

namespace meanmap {
namespace {

using simd::Vec;
constexpr Index kLanes = simd::kLanes<double>;

template <int Power, class V> MEANMAP_INLINE V raised(V mean) {
  const V square = mean * mean;
  return Power == 2 ? square : (square * square) * (square * square);
}

template <int Power>
MEANMAP_INLINE double update(const double* scores, const double* centre, double* means, Index width,
                             double decay) {
  const auto moved = [decay](auto mean, auto deviation) {
    return deviation + decay * (mean - deviation);
  };
  Vec<double> norms{};
  Index j = 0;
  for (; j + kLanes <= width; j += kLanes) {
    const auto mean = moved(simd::load(means + j), simd::load(scores + j) - simd::load(centre + j));
    simd::store(means + j, mean);
    norms += raised<Power>(mean);
  }
  double norm = simd::sum(norms);
  for (; j < width; ++j) {
    means[j] = moved(means[j], scores[j] - centre[j]);
    norm += raised<Power>(means[j]);
  }
  return norm;
}

/// Takes in one row, and calls see(chart, norm) for each chart.
template <class See>
MEANMAP_INLINE void step(const Charts& charts, const double* scores, const double* centre,
                         double* means, See see) {
  Index chart = 0;
  for (const double decay : charts.decays) {
    Index first = 0;
    for (std::size_t block = 0; block < charts.widths.size(); ++block) {
      const Index width = charts.widths[block];
      see(chart++, charts.powers[block] == 2
                       ? update<2>(scores + first, centre + first, means, width, decay)
                       : update<8>(scores + first, centre + first, means, width, decay));
      first += width;
      means += width;
    }
  }
}

/// The number of charts.
Index check(const Charts& charts, std::span<const double> scores) {
  const Index width = total_width(charts.widths);
  require(charts.powers.size() == charts.widths.size() && std::ssize(charts.centre) == width &&
              !charts.decays.empty() && std::ssize(scores) % width == 0,
          "each block needs a power, each score a centre, and each row all its scores");
  return std::ssize(charts.widths) * std::ssize(charts.decays);
}

} // namespace

Signal watch(const Charts& charts, std::span<const double> thresholds,
             std::span<const double> scores, std::span<double> means, const Control& control) {
  const Index width = std::ssize(charts.centre);
  require(std::ssize(thresholds) == check(charts, scores) &&
              has_shape(means, std::ssize(charts.decays), width),
          "each chart needs a threshold, and each decay its means");
  Job(control).poll();
  const UnderflowScope flush(Underflow::to_zero);
  for (Index row = 0; row < std::ssize(scores) / width; ++row) {
    Signal signal;
    step(charts, &scores[row * width], charts.centre.data(), means.data(),
         [&](Index chart, double norm) {
           if (norm > thresholds[chart] && signal.row < 0) {
             signal = {row, chart};
           }
         });
    if (signal.row >= 0) {
      std::ranges::fill(means, 0.0);
      return signal;
    }
  }
  return {};
}

std::vector<double> simulate_charts(const Charts& charts, std::span<const double> scores,
                                    const Streams& streams, const Control& control) {
  const Index count = check(charts, scores);
  const Index width = std::ssize(charts.centre);
  const Index rows = std::ssize(scores) / width;
  require(rows > 0 && streams.count > 0 && streams.ticks > 0 && streams.rows_a_tick > 0 &&
              real(streams.count) * real(streams.ticks) * real(count) < 1e9,
          "there must be rows to draw, and a moderate number of streams and ticks");
  std::vector<double> maxima(streams.count * streams.ticks * count);
  const Random all(streams.seed);
  Job job(control, real(streams.count) * real(streams.ticks));
  const double steps = real(streams.count) * real(streams.ticks) * real(streams.rows_a_tick);
  job.for_each(streams.count, 2 * steps * real(width), [&](Index stream, int) {
    Random random = all.branch(stream);
    const auto draw = [&] { return scores.subspan(random.below(rows) * width, width); };
    std::vector<double> centre(width);
    for (Index i = 0; i < rows; ++i) {
      add(draw(), centre.data());
    }
    std::ranges::transform(centre, centre.begin(), [&](double sum) { return sum / real(rows); });

    std::vector<double> means(charts.decays.size() * width);
    std::vector<double> largest(count);
    for (Index tick = 0; tick < streams.ticks; ++tick) {
      for (Index i = 0; i < streams.rows_a_tick; ++i) {
        step(charts, draw().data(), centre.data(), means.data(),
             [&](Index chart, double norm) { largest[chart] = std::max(largest[chart], norm); });
        if (i % 4096 == 4095) {
          job.poll();
        }
      }
      std::ranges::copy(largest, &maxima[(stream * streams.ticks + tick) * count]);
      job.advance(1);
    }
  });
  return maxima;
}

} // namespace meanmap
