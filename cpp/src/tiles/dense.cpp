// Distances and dot products of dense rows.
//
// Squared distances come from |a|² + |b|² - 2 a·b on centred rows, at one multiply-add a column.
// That cancels for pairs much nearer to each other than to the centre. So each strip
// checks its smallest results, and any too small are done again by differences of the raw values.
#include "tiles/micro.hpp"
#include "tiles/panels.hpp"

namespace meanmap {
namespace {

using Kind = Metric::Kind;
using simd::kLanes;
using simd::load;
using simd::splat;
using simd::unroll;

/// Up to this depth, differences cost no more than the expansion with its check.
constexpr Index kShallow = 3;
/// The same for `placeless` values, whose expansion has no centre and so cancels more often.
constexpr Index kPlacelessShallow = 64;
/// Below this share of the norms, such a value has under four digits.
constexpr double kPlacelessNear = 1.0 / 64;
/// Against so few rows, they cost less than centring the other side.
constexpr Index kFew = 24;
/// From this many vectors in a row, horizontal sums for a few pairs cost less than a transpose.
constexpr Index kDeep = 12;
/// Values in a cache line.
template <class T> constexpr Index kLine = 64 / sizeof(T);

/// One group of columns against a run of rows, over the coordinates from <= k < to.
template <class T> struct Strip {
  const T* rows;
  Index row_stride;
  Index row_count;
  const T* columns;
  Index from;
  Index to;
  T* out;
  Index out_stride;
  const T* next; ///< the columns of the strip after this one
};

/// Sums `term` onto start(i, j), or onto `out` after the first pass. Returns the least results.
template <bool FirstPass, class T, class Start, class Term>
[[gnu::flatten, gnu::noinline]] simd::Vec<T> accumulate(const Strip<T>& given, Start start,
                                                        Term term) {
  using V = simd::Vec<T>;
  Strip<T> strip = given;
  V least = splat(std::numeric_limits<T>::infinity());
  // Deep panels outgrow L2. Sixteen rounds of this prefetch the next strip's columns into it.
  const Index lines = (strip.to - strip.from) / 16 * kMicroCols<T> / kLine<T>;
  for (Index first = 0; first < strip.row_count; first += kMicroRows) {
    for (Index line = 0; line < lines && first < 16 * kMicroRows; ++line) {
      __builtin_prefetch(strip.next + (first / kMicroRows * lines + line) * kLine<T>, 0, 2);
    }
    Micro<T> micro;
    if constexpr (FirstPass) {
      micro.for_each([&](V& sum, Index i, Index j) { sum = start(first + i, j); });
    }
    micro.add(strip.rows + first * strip.row_stride, strip.row_stride, 1, strip.columns, strip.from,
              strip.to, term);
    micro.for_each([&](V& sum, Index i, Index j) {
      T* at = strip.out + i * strip.out_stride + j;
      sum = FirstPass ? sum : sum + load(at);
      simd::store(at, sum);
    });
    least = simd::min(least, micro.least());
    strip.out += kMicroRows * strip.out_stride;
  }
  return least;
}

template <class T> class DenseSource final : public Source<T> {
  using V = simd::Vec<T>;

public:
  explicit DenseSource(const Geometry& geometry)
      : geometry_(geometry), depth_(geometry.depth()), weights_(round_up(depth_, kLanes<T>), 1),
        centre_(weights_.size()) {
    for (Index k = 0; k < depth_ && !geometry.weights.empty(); ++k) {
      weights_[k] = static_cast<T>(geometry.weights[k * geometry.width / depth_]);
    }
    // The expansion errs by about `error` times |a|² + |b|².
    const double error =
        std::numeric_limits<T>::epsilon() * (2 + std::sqrt(real(std::min(depth_, kDepthStep))) / 2);
    const double allowed = sizeof(T) == 4 ? 5e-6 : geometry.strict ? 2e-14 : 4e-13;
    near_ = static_cast<T>(error / allowed);
    blurred_ = static_cast<T>(16 * error);
    harmless_norms_ = static_cast<T>(std::min(allowed / (error * geometry.slope), 1e30));
  }

  void set_columns(Rows columns, Index rows) override {
    // A worker's next block often has the same columns. A list of picks may have been rewritten.
    if (std::exchange(columns_, columns) != columns || columns.picks != nullptr) {
      raw_groups_ready_ = centred_groups_ready_ = false;
    }
    const bool few = std::min(rows, columns.count) <= kFew && !geometry_.placeless;
    expanding_ = geometry_.metric.kind == Kind::squared_euclidean && !few &&
                 depth_ > (geometry_.placeless ? kPlacelessShallow : kShallow);
    along_rows_ = few && depth_ >= kDeep * kLanes<T>;
    tried_ = redone_ = 0;
    if (expanding_ && !std::exchange(centred_groups_ready_, true)) {
      choose_centre();
      T* norms = column_norms_.reserve(round_up(columns.count, kMicroCols<T>));
      pack(centred_groups_, -2,
           [&](Index first) { run_.centre(centre_.data(), weights_.data(), norms + first); });
    } else if (along_rows_) {
      raw_columns_.read(geometry_, columns, kMicroVectors);
    }
  }

  void set_rows(Rows rows) override {
    rows_ = rows;
    raw_rows_ready_ = false;
    if (expanding_) {
      centred_rows_.read(geometry_, rows, kMicroRows);
      centred_rows_.centre(centre_.data(), weights_.data(),
                           row_norms_.reserve(centred_rows_.count()));
    }
  }

  void fill(Window window, T* out, Index stride) override {
    if (expanding_) {
      expand(window, out, stride);
      // Where most strips fail the check, as among far-apart clusters, stop trying.
      expanding_ = tried_ < 24 || 3 * redone_ < tried_;
    } else if (along_rows_) {
      with_term([&](auto term) { fill_along_rows(window, out, stride, term); });
    } else {
      fill_from_raw(window, out, stride);
    }
  }

  void fill_paired(Rows a, Rows b, T* out) override {
    paired_[0].read(geometry_, a, 1);
    paired_[1].read(geometry_, b, 1);
    with_term([&](auto term) {
      for (Index i = 0; i < a.count; ++i) {
        V sum{};
        for (Index k = 0; k < depth_; k += kLanes<T>) {
          sum += term(load(paired_[0].row(i) + k), load(paired_[1].row(i) + k), load(&weights_[k]));
        }
        out[i] = simd::sum(sum);
      }
    });
  }

private:
  /// Calls `use` with what one column adds to the metric, as a function of two values and a weight.
  template <class Use> void with_term(Use use) const {
    const auto square = [](V v) { return v * v; };
    if (geometry_.metric.kind == Kind::dot) {
      use([](V a, V b, V) { return a * b; });
    } else if (geometry_.metric.kind == Kind::manhattan) {
      use([](V a, V b, V weight) { return simd::abs<T>(a - b) * weight; });
    } else if (geometry_.metric.kind == Kind::mismatch) {
      use([](V a, V b, V weight) { return a == b ? V{} : weight; });
    } else if (geometry_.weights.empty()) {
      use([=](V a, V b, V) { return square(a - b); });
    } else {
      use([=](V a, V b, V weight) { return square((a - b) * weight); });
    }
  }

  /// Any point amid the columns serves.
  void choose_centre() {
    if (geometry_.placeless) {
      return;
    }
    std::array<Index, 16> picks{};
    for (Index i = 0; i < std::ssize(picks); ++i) {
      picks[i] = columns_[i * columns_.count / std::ssize(picks)];
    }
    run_.read(geometry_, Rows::picked(*columns_.sample, picks), 1);
    run_.write_mean(centre_.data());
  }

  /// Transposes the columns a run at a time, so that adjust(first) finds each in cache as `run_`.
  template <class Adjust> void pack(ColumnPanel<T>& groups, T factor, Adjust adjust) {
    const Index step = round_up(ceil_div(Index{2048}, std::ssize(weights_)), kMicroCols<T>);
    groups.resize(columns_.count, depth_);
    for (Index first = 0; first < columns_.count; first += step) {
      run_.read(geometry_, columns_.part(first, step), kMicroCols<T>);
      adjust(first);
      groups.transpose(run_, factor, first);
    }
  }

  const RowPanel<T>& raw_rows() {
    if (!std::exchange(raw_rows_ready_, true)) {
      raw_rows_.read(geometry_, rows_, kMicroRows);
    }
    return raw_rows_;
  }

  /// Calls visit(strip, j) for each pass over the depth and each group of columns j.
  template <class Visit>
  void for_each_strip(const RowPanel<T>& rows, const ColumnPanel<T>& columns, Window window, T* out,
                      Index stride, Visit visit) const {
    for (Index from = 0; from < depth_; from += kDepthStep) {
      const Index to = std::min(depth_, from + kDepthStep);
      for (Index j = 0; j < window.cols; j += kMicroCols<T>) {
        const Index col = window.col + j;
        const T* next = j + kMicroCols<T> < window.cols
                            ? columns.group(col + kMicroCols<T>) + from * kMicroCols<T>
                            : columns.group(window.col) + to % depth_ * kMicroCols<T>;
        visit(Strip<T>{rows.row(window.row), rows.stride(), window.rows, columns.group(col), from,
                       to, out + j, stride, next},
              col);
      }
    }
  }

  void fill_from_raw(Window window, T* out, Index stride) {
    if (!std::exchange(raw_groups_ready_, true)) {
      pack(raw_groups_, 1, [](Index) {});
    }
    with_term([&](auto weighted) {
      const auto zero = [](Index, Index) { return V{}; };
      const auto term = [weighted, weights = weights_.data()](V a, V b, Index k) {
        return weighted(a, b, splat(weights[k]));
      };
      for_each_strip(raw_rows(), raw_groups_, window, out, stride,
                     [&](const Strip<T>& strip, Index) {
                       strip.from == 0 ? accumulate<true>(strip, zero, term)
                                       : accumulate<false>(strip, zero, term);
                     });
    });
  }

  /// With vectors that run along the rows, so that neither side is transposed or padded much.
  template <class Term>
  [[gnu::flatten]] void fill_along_rows(Window window, T* out, Index stride, Term term) {
    constexpr Index kPass = kDepthStep * kLanes<T>;
    const RowPanel<T>& rows = raw_rows();
    const Index step = rows.stride();
    for (Index from = 0; from < depth_; from += kPass) {
      const Index to = std::min(depth_, from + kPass);
      for (Index col = 0; col < window.cols; col += kMicroVectors) {
        const T* b = raw_columns_.row(window.col + col);
        for (Index row = 0; row < window.rows; row += kMicroRows) {
          const T* a = rows.row(window.row + row);
          Micro<T> micro;
          for (Index k = from; k < to; k += kLanes<T>) {
            micro.for_each([&](V& sum, Index i, Index j) {
              sum += term(load(a + i * step + k), load(b + j / kLanes<T> * step + k),
                          load(&weights_[k]));
            });
          }
          micro.for_each([&](V& sum, Index i, Index j) {
            T& result = out[(row + i) * stride + col + j / kLanes<T>];
            result = simd::sum(sum) + (from > 0 ? result : 0);
          });
        }
      }
    }
  }

  void expand(Window window, T* out, Index stride) {
    const T* a = row_norms_.data() + window.row;
    const T largest = *std::max_element(a, a + window.rows);
    for_each_strip(
        centred_rows_, centred_groups_, window, out, stride, [&](const Strip<T>& strip, Index col) {
          const T* b = column_norms_.data() + col;
          const auto start = [=](Index i, Index j) { return a[i] + load(b + j); };
          const auto term = [](V x, V minus_twice_y, Index) { return x * minus_twice_y; };
          const V least = strip.from == 0 ? accumulate<true>(strip, start, term)
                                          : accumulate<false>(strip, start, term);
          if (strip.to < depth_) {
            return;
          }
          V norms = load(b);
          unroll<kMicroVectors - 1>(
              [&](Index v) { norms = simd::max(norms, load(b + (v + 1) * kLanes<T>)); });
          norms += largest;
          if (geometry_.placeless) {
            if (!simd::all(least > norms * static_cast<T>(kPlacelessNear))) {
              mend_alike({window.row, col, window.rows, kMicroCols<T>}, strip.out, stride);
            }
            return;
          }
          // Even where the error is harmless, equal rows must come out at exactly zero.
          const V floor = norms * (norms <= harmless_norms_ ? splat(blurred_) : splat(near_));
          if (!simd::all(least > floor)) {
            mend({window.row, col, window.rows, kMicroCols<T>}, floor, strip.out, stride);
          }
          ++tried_;
        });
  }

  /// Redoes by differences the results of a strip that are not above `floor`, if they are few.
  bool mend_each(Window strip, V floor, T* out, Index stride) {
    std::vector<std::pair<Index, Index>> doubtful;
    for (Index i = 0; i < strip.rows; ++i) {
      for (Index j = 0; j < std::min(strip.cols, columns_.count - strip.col); ++j) {
        if (!(out[i * stride + j] > floor[j % kLanes<T>])) {
          doubtful.emplace_back(i, j);
        }
      }
      if (32 * std::ssize(doubtful) > strip.rows * strip.cols) {
        return false;
      }
    }
    for (const auto& [i, j] : doubtful) {
      fill_paired(rows_.part(strip.row + i, 1), columns_.part(strip.col + j, 1),
                  out + i * stride + j);
    }
    return true;
  }

  /// Redoes by differences the results that are small beside their own two norms.
  void mend_alike(Window strip, T* out, Index stride) {
    T* redone = differences_.reserve(round_up(strip.rows, kMicroRows) * strip.cols);
    fill_from_raw(strip, redone, strip.cols);
    for (Index i = 0; i < strip.rows; ++i) {
      for (Index j = 0; j < strip.cols; ++j) {
        const T norms = row_norms_.data()[strip.row + i] + column_norms_.data()[strip.col + j];
        T& value = out[i * stride + j];
        value = value > norms * static_cast<T>(kPlacelessNear) ? value : redone[i * strip.cols + j];
      }
    }
  }

  /// Only among deep rows is it worth finding the single results.
  void mend(Window strip, V floor, T* out, Index stride) {
    if (depth_ < kDeep * kLanes<T> || !mend_each(strip, floor, out, stride)) {
      fill_from_raw(strip, out, stride);
      ++redone_;
    }
  }

  const Geometry& geometry_;
  Index depth_;
  std::vector<T> weights_;
  std::vector<T> centre_;

  Rows rows_;
  Rows columns_;
  RowPanel<T> run_;
  std::array<RowPanel<T>, 2> paired_;

  RowPanel<T> raw_rows_;
  RowPanel<T> raw_columns_;
  ColumnPanel<T> raw_groups_;
  bool raw_rows_ready_ = false;
  bool raw_groups_ready_ = false;

  RowPanel<T> centred_rows_;
  ColumnPanel<T> centred_groups_;
  Buffer<T> row_norms_;
  Buffer<T> column_norms_;
  Buffer<T> differences_;
  bool centred_groups_ready_ = false;

  T near_;           ///< below this share of the norms, a result has too few digits
  T blurred_;        ///< below this share, it may be zero
  T harmless_norms_; ///< up to here, the profiles cannot show the error
  bool expanding_ = false;
  bool along_rows_ = false;
  Index tried_ = 0;
  Index redone_ = 0;
};

} // namespace

template <class T> std::unique_ptr<Source<T>> dense_source(const Geometry& geometry) {
  return std::make_unique<DenseSource<T>>(geometry);
}

template std::unique_ptr<Source<float>> dense_source(const Geometry&);
template std::unique_ptr<Source<double>> dense_source(const Geometry&);

} // namespace meanmap
