// tr(KHLH) for every rearrangement π of y, as Σ_ij (HKH)_ij L[π(i), π(j)].
//
// A panel of L's rows is stored, and a worker takes a strip of K's. The pairs (π, i) of a strip are
// visited in the order of π(i), so the one row of L that is read at random stays in L1.
#include "resampling/permutations.hpp"

#include "gram/moments.hpp"
#include "meanmap/hsic.hpp"
#include "resampling/gathers.hpp"
#include "resampling/labels.hpp"

namespace meanmap {
namespace {

constexpr Index kPanelBytes = Index{1} << 27;
constexpr Index kStripRows = 24;

/// Up to `Width` kernels on one variable, with what it takes to centre them.
template <Index Width> class Variable {
public:
  Variable(std::span<const Kernel> kernels, const Sample& both, const Control& control)
      : all_(Rows::all(both)), engine_(kernels, both, both, control, 1),
        constants_(engine_.subtract_constants(all_)) {
    std::vector<KernelPair> squares;
    squares.reserve(kernels.size());
    for (Index k = 0; k < engine_.kernels(); ++k) {
      squares.emplace_back(k, k);
    }
    Moments sums = moments(engine_, Block::within(all_), squares);
    const double n = real(all_.count);
    for (Index k = 0; k < engine_.kernels(); ++k) {
      const std::vector<double> diagonal = engine_.paired(all_, all_, k);
      std::vector<double>& rows = sums.row_sums[k];
      add(diagonal, rows.data());
      std::ranges::for_each(
          rows, [&, half = sum(rows) / (2 * n * n)](double& row) { row = row / n - half; });
      margins_.push_back(std::move(rows));
      spreads_.push_back(std::sqrt(sums.products[k] + dot(diagonal, diagonal.data())) / n);
    }
  }

  Engine<double>& engine() { return engine_; }
  [[nodiscard]] double spread(Index k) const { return spreads_[k]; }
  [[nodiscard]] double magnitude(Index k) const { return std::abs(constants_[k]) + spreads_[k]; }

  /// out[(i - first) * cols + j][k] for `count` rows from `first` and the first `cols` columns.
  void write(Index first, Index count, Index cols, bool centred, double* out, int worker) {
    Tiler<double>& tiler = engine_.tiler(worker);
    tiler.sweep({all_.part(first, count), all_.part(0, cols)}, {}, [&] {
      Tile<double> tile{};
      for (Index k = 0; k < Width; ++k) {
        const Index kernel = std::min(k, engine_.kernels() - 1); // spare lanes repeat the last
        tile = kernel == k ? tiler.evaluate(k) : tile;
        const double* margins = margins_[kernel].data();
        for (Index i = 0; i < tile.rows; ++i) {
          double* row = out + ((tile.row + i - first) * cols + tile.col) * Width + k;
          for (Index j = 0; j < tile.cols; ++j) {
            row[j * Width] =
                centred ? tile[i][j] - (margins[tile.row + i] + margins[tile.col + j]) : tile[i][j];
          }
        }
      }
    });
  }

private:
  Rows all_;
  Engine<double> engine_;
  std::vector<double> constants_;
  std::vector<std::vector<double>> margins_; ///< (HKH)_ij = K_ij - margins[i] - margins[j]
  std::vector<double> spreads_;              ///< the root mean square of each matrix
};

/// Every rearrangement in full, in the smallest integers that hold a row's number.
template <class Small> struct Sources {
  Index rows;
  Index count;
  std::vector<Small> values;

  Sources(const Permutations& permutations, Job& job)
      : rows(permutations.rows()), count(permutations.count()), values(rows * count) {
    job.for_each(count, 5 * real(rows * count), [&](Index b, int) {
      std::ranges::transform(permutations[b], &values[b * rows],
                             [](Index row) { return static_cast<Small>(row); });
    });
  }

  const Small* operator[](Index b) const { return &values[b * rows]; }
};

/// Rows first, ..., first + count - 1 of a matrix, each `cols` entries long.
struct Band {
  Index first;
  Index count;
  Index cols;
  const double* values;
};

/// The sums over j <= i, doubled below the diagonal, for each rearrangement and pair of kernels.
template <Index Width, class Small>
std::vector<double> sum_strip(Band k, Band l, const Sources<Small>& sources, Job& job) {
  std::vector<std::vector<std::pair<std::uint32_t, std::uint32_t>>> visits(l.count);
  for (Index b = 0; b < sources.count; ++b) {
    for (Index i = k.first; i < k.first + k.count; ++i) {
      if (const Index row = Index{sources[b][i]} - l.first; row >= 0 && row < l.count) {
        visits[row].emplace_back(b, i);
      }
    }
  }
  std::vector<double> sums(sources.count * Width * Width);
  for (Index row = 0; row < l.count; ++row) {
    const double* l_row = l.values + row * l.cols * Width;
    for (const auto& [b, i] : visits[row]) {
      const double* k_row = k.values + (i - k.first) * k.cols * Width;
      std::array<double, Width * Width> below{};
      gather_products<Width>(k_row, l_row, sources[b], i, below.data());
      for (Index pair = 0; pair < Width * Width; ++pair) {
        sums[b * Width * Width + pair] +=
            2 * below[pair] +
            k_row[i * Width + pair / Width] * l_row[(l.first + row) * Width + pair % Width];
      }
    }
    if (row % 64 == 0) {
      job.poll();
    }
  }
  return sums;
}

template <Index Width, class Small>
std::vector<double> sum_all(Variable<Width>& x, Variable<Width>& y, const Sources<Small>& sources,
                            Job& job) {
  const Index n = sources.rows;
  const Index panel_rows = std::min(n, std::max<Index>(kPanelBytes / (8 * Width * n), 96));
  const Index strip_rows = Width == 1 ? 2 * kStripRows : kStripRows;
  const Index strips = ceil_div(n, strip_rows);
  Buffer<double> panel;
  std::vector<Buffer<double>> scratch(job.threads());
  std::vector<double> totals(sources.count * Width * Width);
  for (Index first = 0; first < n; first += panel_rows) {
    const Index count = std::min(panel_rows, n - first);
    double* values = panel.reserve(count * n * Width);
    job.for_each(ceil_div(count, 96), y.engine().nanoseconds(real(count * n), 1),
                 [&](Index piece, int worker) {
                   y.write(first + 96 * piece, std::min<Index>(96, count - 96 * piece), n, false,
                           values + 96 * piece * n * Width, worker);
                 });
    job.reduce(
        strips, x.engine().nanoseconds(real(n * n), 0.2 * real(sources.count)),
        [&](Index piece, int worker) {
          const Index top = (strips - 1 - piece) * strip_rows; // the long rows first
          const Index end = std::min(n, top + strip_rows);
          double* strip = scratch[worker].reserve(strip_rows * n * Width);
          x.write(top, end - top, end, true, strip, worker);
          std::vector<double> sums = sum_strip<Width>({top, end - top, end, strip},
                                                      {first, count, n, values}, sources, job);
          job.advance(real(end * end - top * top) * real(count) / std::pow(real(n), 3));
          return sums;
        },
        [&](Index, const std::vector<double>& sums) { add(sums, totals.data()); },
        std::clamp<Index>((Index{1} << 19) / std::ssize(totals), 2, 64));
  }
  return totals;
}

template <Index Width, class Small>
Resampled resample(std::span<const Kernel> x_kernels, std::span<const Kernel> y_kernels,
                   const Sample& both, const Permutations& permutations, const Control& control) {
  const Index across = std::ssize(y_kernels);
  const Index count = permutations.count();
  Job job(control, real(ceil_div(std::ssize(x_kernels), Width) * ceil_div(across, Width)));
  const Control inner{control.threads, [&](double) { job.poll(); }};
  const Sources<Small> sources(permutations, job);
  const auto some = [&](std::span<const Kernel> kernels, Index first) {
    return kernels.subspan(first, std::min(Width, std::ssize(kernels) - first));
  };

  Resampled result{std::vector<double>(x_kernels.size() * across * count),
                   std::vector<double>(x_kernels.size() * across), permutations.enumerated()};
  for (Index first_x = 0; first_x < std::ssize(x_kernels); first_x += Width) {
    Variable<Width> x(some(x_kernels, first_x), both, inner);
    for (Index first_y = 0; first_y < across; first_y += Width) {
      Variable<Width> y(some(y_kernels, first_y), both, inner);
      const std::vector<double> totals = sum_all(x, y, sources, job);
      for (Index pair = 0; pair < x.engine().kernels() * y.engine().kernels(); ++pair) {
        const Index a = pair / y.engine().kernels();
        const Index b = pair % y.engine().kernels();
        const Index row = (first_x + a) * across + first_y + b;
        result.rounding[row] =
            kTieRounding * (x.magnitude(a) * y.spread(b) + y.magnitude(b) * x.spread(a));
        for (Index p = 0; p < count; ++p) {
          result.statistics[row * count + p] =
              totals[(p * Width + a) * Width + b] / (real(both.rows()) * real(both.rows()));
        }
      }
    }
  }
  return result;
}

} // namespace

Resampled hsic_permutations(std::span<const Kernel> x_kernels, std::span<const Kernel> y_kernels,
                            const Sample& both, const Shuffles& shuffles,
                            const Resamples& resamples, const Control& control) {
  const Permutations permutations(shuffles, resamples);
  require(both.rows() >= 2 && both.rows() == permutations.rows(),
          "the shuffles must cover two rows or more");
  require((both.rows() | permutations.count()) >> 32 == 0, "there are too many rows or resamples");
  const bool single = x_kernels.size() == 1 && y_kernels.size() == 1;
  const auto run = both.rows() <= 65536
                       ? (single ? resample<1, std::uint16_t> : resample<4, std::uint16_t>)
                       : (single ? resample<1, std::uint32_t> : resample<4, std::uint32_t>);
  return run(x_kernels, y_kernels, both, permutations, control);
}

} // namespace meanmap
