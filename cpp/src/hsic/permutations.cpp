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
constexpr Index kFetchedLines = 24;
/// The rearrangements of one pass over the matrices, which bounds a strip's time and memory.
constexpr Index kBatch = 4096;

/// In root mean squares. Rounding cuts off what is larger, so as to keep what is small.
constexpr double kRoundedReach = 40;

/// Up to `Width` kernels on one variable, with what it takes to centre them, and to round them if
/// T is `Short`.
template <Index Width, class T> class Variable {
public:
  static constexpr bool kRounded = std::is_integral_v<T>;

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
      spreads_.push_back(std::sqrt(sums.products[k] + dot(diagonal, diagonal.data())) / n);
      steps_.push_back(kRounded ? step_for(diagonal, rows, spreads_[k]) : 1);
      margins_.push_back(std::move(rows));
    }
  }

  Engine<double>& engine() { return engine_; }
  [[nodiscard]] double spread(Index k) const { return spreads_[k]; }
  [[nodiscard]] double step(Index k) const { return steps_[k]; }
  [[nodiscard]] double magnitude(Index k) const { return std::abs(constants_[k]) + spreads_[k]; }

  /// out[(i - first) * cols + j][k] for `count` rows from `first` and the first `cols` columns.
  void write(Index first, Index count, Index cols, bool centred, T* out, int worker) {
    Tiler<double>& tiler = engine_.tiler(worker);
    tiler.sweep({all_.part(first, count), all_.part(0, cols)}, {}, [&] {
      Tile<double> tile{};
      for (Index k = 0; k < Width; ++k) {
        const Index kernel = std::min(k, engine_.kernels() - 1); // spare lanes repeat the last
        tile = kernel == k ? tiler.evaluate(k) : tile;
        const double* margins = margins_[kernel].data();
        const double scale = 1 / steps_[kernel];
        for (Index i = 0; i < tile.rows; ++i) {
          T* row = out + ((tile.row + i - first) * cols + tile.col) * Width + k;
          for (Index j = 0; j < tile.cols; ++j) {
            const double value = centred || kRounded
                                     ? tile[i][j] - (margins[tile.row + i] + margins[tile.col + j])
                                     : tile[i][j];
            row[j * Width] = kRounded ? nearest_step(value * scale) : value;
          }
        }
      }
    });
  }

private:
  /// From the centred matrix alone, which the order of the rows does not change.
  static double step_for(std::span<const double> diagonal, std::span<const double> margins,
                         double spread) {
    const double n = real(std::ssize(diagonal));
    double squares = std::pow(n * spread, 2) - 2 * n * dot(margins, margins.data()) -
                     2 * std::pow(sum(margins), 2);
    double largest = 0;
    for (std::size_t i = 0; i < diagonal.size(); ++i) {
      squares -= std::pow(diagonal[i] - 2 * margins[i], 2);
      largest = std::max(largest, diagonal[i] - 2 * margins[i]);
    }
    const double reach = std::min(largest, kRoundedReach * std::sqrt(std::max(squares, 0.0)) / n);
    return std::isnormal(reach / kUnevenSteps) ? reach / kUnevenSteps : 1;
  }

  Rows all_;
  Engine<double> engine_;
  std::vector<double> constants_;
  std::vector<std::vector<double>> margins_; ///< (HKH)_ij = K_ij - margins[i] - margins[j]
  std::vector<double> steps_;
  std::vector<double> spreads_; ///< the root mean square of each matrix
};

/// A batch of rearrangements in full, in the smallest integers that hold a row's number.
template <class Small> struct Sources {
  Index rows;
  Index count;
  Buffer<Small> values;

  Sources(const Permutations& permutations, Index first, Job& job)
      : rows(permutations.rows()), count(std::min(kBatch, permutations.count() - first)) {
    Small* out = values.reserve(rows * count);
    job.for_each(count, 5 * real(rows * count), [&](Index b, int) {
      std::ranges::transform(permutations[first + b], out + b * rows,
                             [](Index row) { return static_cast<Small>(row); });
    });
  }

  const Small* operator[](Index b) const { return values.data() + b * rows; }
};

/// Rows first, ..., first + count - 1 of a matrix, each `cols` entries long.
template <class T> struct Band {
  Index first;
  Index count;
  Index cols;
  const T* values;
};

/// Row i of K meets row `source` of L, under one rearrangement.
struct Visit {
  std::uint32_t rearrangement;
  std::uint32_t i;
  std::uint32_t source;
};

/// Those of two bands, by a counting sort on the source.
template <class T, class Small>
std::vector<Visit> ordered_visits(Band<T> k, Band<T> l, const Sources<Small>& sources) {
  const auto for_each = [&](auto use) {
    for (std::uint32_t b = 0; b < sources.count; ++b) {
      for (auto i = static_cast<std::uint32_t>(k.first); i < k.first + k.count; ++i) {
        if (const Index row = Index{sources[b][i]} - l.first; row >= 0 && row < l.count) {
          use(row, Visit{b, i, sources[b][i]});
        }
      }
    }
  };
  std::vector<Index> next(l.count + 1);
  for_each([&](Index row, Visit) { ++next[row + 1]; });
  std::partial_sum(next.begin(), next.end(), next.begin());
  std::vector<Visit> visits(next.back());
  for_each([&](Index row, Visit visit) { visits[next[row]++] = visit; });
  return visits;
}

/// The sums over j <= i, doubled below the diagonal, for each rearrangement and pair of kernels.
template <Index Width, class T, class Small>
std::vector<double> sum_strip(Band<T> k, Band<T> l, const Sources<Small>& sources, Job& job) {
  const std::vector<Visit> visits = ordered_visits(k, l, sources);
  std::vector<double> sums(sources.count * Width * Width);
  Index fetched = 0;
  for (std::size_t at = 0; at < visits.size(); ++at) {
    const auto [b, i, source] = visits[at];
    const T* k_row = k.values + (i - k.first) * k.cols * Width;
    const T* l_row = l.values + (source - l.first) * l.cols * Width;
    // The next row of L will be read in random order, which the hardware cannot foresee.
    const Index next = std::min(source - l.first + 1, l.count - 1) * l.cols * Width;
    fetched = std::max(fetched, next);
    for (Index line = 0; line < kFetchedLines && fetched < next + l.cols * Width; ++line) {
      __builtin_prefetch(l.values + fetched, 0, 2);
      fetched += 64 / sizeof(T);
    }
    std::array<double, Width * Width> below{};
    gather_products<Width>(k_row, l_row, sources[b], i, below.data());
    for (Index pair = 0; pair < Width * Width; ++pair) {
      const auto diagonal = k_row[i * Width + pair / Width] * l_row[source * Width + pair % Width];
      sums[b * Width * Width + pair] += 2 * below[pair] + diagonal;
    }
    if (at % 1024 == 0) {
      job.poll();
    }
  }
  return sums;
}

template <Index Width, class T, class Small>
std::vector<double> sum_all(Variable<Width, T>& x, Variable<Width, T>& y,
                            const Sources<Small>& sources, Job& job) {
  const Index n = sources.rows;
  const Index panel_rows =
      std::min(n, std::max<Index>(kPanelBytes / (Index{sizeof(T)} * Width * n), 96));
  const Index strip_rows = Width * sizeof(T) <= 8 ? 2 * kStripRows : kStripRows;
  const Index strips = ceil_div(n, strip_rows);
  Buffer<T> panel;
  std::vector<Buffer<T>> scratch(job.threads());
  std::vector<double> totals(sources.count * Width * Width);
  for (Index first = 0; first < n; first += panel_rows) {
    const Index count = std::min(panel_rows, n - first);
    T* values = panel.reserve(count * n * Width);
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
          T* strip = scratch[worker].reserve(strip_rows * n * Width);
          x.write(top, end - top, end, true, strip, worker);
          std::vector<double> sums = sum_strip<Width, T>({top, end - top, end, strip},
                                                         {first, count, n, values}, sources, job);
          job.advance(real(end * end - top * top) * real(count * sources.count) /
                      std::pow(real(n), 3));
          return sums;
        },
        [&](Index, const std::vector<double>& sums) { add(sums, totals.data()); },
        std::clamp<Index>((Index{1} << 19) / std::ssize(totals), 2, 64));
  }
  return totals;
}

template <Index Width, class T, class Small>
Resampled resample(std::span<const Kernel> x_kernels, std::span<const Kernel> y_kernels,
                   const Sample& both, const Permutations& permutations, const Control& control) {
  const Index across = std::ssize(y_kernels);
  const Index count = permutations.count();
  Job job(control, real(count * ceil_div(std::ssize(x_kernels), Width) * ceil_div(across, Width)));
  const Control inner{control.threads, [&](double) { job.poll(); }};
  const auto some = [&](std::span<const Kernel> kernels, Index first) {
    return kernels.subspan(first, std::min(Width, std::ssize(kernels) - first));
  };

  Resampled result{std::vector<double>(x_kernels.size() * across * count),
                   std::vector<double>(x_kernels.size() * across), permutations.enumerated()};
  for (Index first_x = 0; first_x < std::ssize(x_kernels); first_x += Width) {
    Variable<Width, T> x(some(x_kernels, first_x), both, inner);
    for (Index first_y = 0; first_y < across; first_y += Width) {
      Variable<Width, T> y(some(y_kernels, first_y), both, inner);
      std::vector<double> totals;
      totals.reserve(count * Width * Width);
      for (Index first = 0; first < count; first += kBatch) {
        const auto batch = sum_all(x, y, Sources<Small>(permutations, first, job), job);
        totals.insert(totals.end(), batch.begin(), batch.end());
      }
      for (Index pair = 0; pair < x.engine().kernels() * y.engine().kernels(); ++pair) {
        const Index a = pair / y.engine().kernels();
        const Index b = pair % y.engine().kernels();
        const Index row = (first_x + a) * across + first_y + b;
        result.rounding[row] =
            kTieRounding * (x.magnitude(a) * y.spread(b) + y.magnitude(b) * x.spread(a));
        for (Index p = 0; p < count; ++p) {
          result.statistics[row * count + p] = totals[(p * Width + a) * Width + b] *
                                               (x.step(a) * y.step(b)) /
                                               (real(both.rows()) * real(both.rows()));
        }
      }
    }
  }
  return result;
}

template <Index Width, class T>
Resampled resample_any(std::span<const Kernel> x_kernels, std::span<const Kernel> y_kernels,
                       const Sample& both, const Permutations& permutations,
                       const Control& control) {
  require(both.rows() >= 2 && both.rows() == permutations.rows(),
          "the shuffles must cover two rows or more");
  require((both.rows() | permutations.count()) >> 32 == 0, "there are too many rows or resamples");
  const auto run =
      both.rows() <= 65536 ? resample<Width, T, std::uint16_t> : resample<Width, T, std::uint32_t>;
  return run(x_kernels, y_kernels, both, permutations, control);
}

} // namespace

Resampled hsic_permutations(std::span<const Kernel> x_kernels, std::span<const Kernel> y_kernels,
                            const Sample& both, const Shuffles& shuffles,
                            const Resamples& resamples, const Control& control) {
  const bool single = x_kernels.size() == 1 && y_kernels.size() == 1;
  const auto run = single ? resample_any<1, double> : resample_any<4, double>;
  return run(x_kernels, y_kernels, both, {shuffles, resamples}, control);
}

Resampled hsic_rounded_permutations(std::span<const Kernel> x_kernels,
                                    std::span<const Kernel> y_kernels, const Sample& both,
                                    const Shuffles& shuffles, const Resamples& resamples,
                                    const Control& control) {
  return resample_any<4, Short>(x_kernels, y_kernels, both, {shuffles, resamples}, control);
}

} // namespace meanmap
