// Distances and dot products of dense rows.
//
// Squared distances come from |a|² + |b|² - 2 a·b on centred rows, at one multiply-add a column.
// That loses digits for pairs much nearer to each other than to the centre. So each strip
// checks its smallest results, and is done again by differences of the raw values if need be.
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
/// Against so few rows, they cost less than centring the other side.
constexpr Index kFew = 24;
/// From this many vectors in a row, adding up lanes for a few pairs costs less than a transpose.
constexpr Index kDeep = 12;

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
};

/// Sums `term` onto start(i, j), or onto `out` after the first pass. Returns the least results.
template <bool FirstPass, class T, class Start, class Term>
[[gnu::flatten, gnu::noinline]] simd::Vec<T> accumulate(const Strip<T>& given, Start start,
                                                        Term term) {
  using V = simd::Vec<T>;
  Strip<T> strip = given;
  V least = splat(std::numeric_limits<T>::infinity());
  for (Index first = 0; first < strip.row_count; first += kMicroRows) {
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
      : geometry_(geometry), depth_(geometry.width * (geometry.metric.period > 0 ? 2 : 1)),
        weights_(round_up(depth_, kLanes<T>), 1), centre_(weights_.size()) {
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
    raw_columns_.read(geometry_, columns, kMicroCols<T>);
    raw_ready_ = false;
    const bool few = std::min(rows, columns.count) <= kFew;
    expanding_ = geometry_.metric.kind == Kind::squared_euclidean && depth_ > kShallow && !few;
    along_rows_ = few && depth_ >= kDeep * kLanes<T>;
    tried_ = redone_ = 0;
    if (expanding_) {
      raw_columns_.write_mean(centre_.data());
      centred_columns_.centre(raw_columns_, centre_.data(), weights_.data());
      centred_groups_.transpose(centred_columns_, -2);
    }
  }

  void set_rows(Rows rows) override {
    raw_rows_.read(geometry_, rows, kMicroRows);
    if (expanding_) {
      centred_rows_.centre(raw_rows_, centre_.data(), weights_.data());
    }
  }

  void fill(Window window, T* out, Index stride) override {
    if (expanding_) {
      expand(window, out, stride);
      // Where most strips fail the check, as among far-apart clusters, stop trying.
      expanding_ = tried_ < 64 || 3 * redone_ < tried_;
    } else if (along_rows_) {
      with_term([&](auto term) { fill_along_rows(window, out, stride, term); });
    } else {
      fill_from_raw(window, out, stride);
    }
  }

  void fill_paired(Rows a, Rows b, T* out) override {
    raw_rows_.read(geometry_, a, 1);
    raw_columns_.read(geometry_, b, 1);
    with_term([&](auto term) {
      for (Index i = 0; i < a.count; ++i) {
        V sum{};
        for (Index k = 0; k < depth_; k += kLanes<T>) {
          sum +=
              term(load(raw_rows_.row(i) + k), load(raw_columns_.row(i) + k), load(&weights_[k]));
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

  /// Calls visit(strip, j) for each pass over the depth and each group of columns j.
  template <class Visit>
  void for_each_strip(const RowPanel<T>& rows, const ColumnPanel<T>& columns, Window window, T* out,
                      Index stride, Visit visit) const {
    for (Index from = 0; from < depth_; from += kDepthStep) {
      for (Index j = 0; j < window.cols; j += kMicroCols<T>) {
        visit(Strip<T>{rows.row(window.row), rows.stride(), window.rows,
                       columns.group(window.col + j), from, std::min(depth_, from + kDepthStep),
                       out + j, stride},
              window.col + j);
      }
    }
  }

  void fill_from_raw(Window window, T* out, Index stride) {
    if (!std::exchange(raw_ready_, true)) {
      raw_groups_.transpose(raw_columns_, 1);
    }
    with_term([&](auto weighted) {
      const auto zero = [](Index, Index) { return V{}; };
      const auto term = [weighted, weights = weights_.data()](V a, V b, Index k) {
        return weighted(a, b, splat(weights[k]));
      };
      for_each_strip(raw_rows_, raw_groups_, window, out, stride,
                     [&](const Strip<T>& strip, Index) {
                       strip.from == 0 ? accumulate<true>(strip, zero, term)
                                       : accumulate<false>(strip, zero, term);
                     });
    });
  }

  /// With vectors that run along the rows, so that neither side is transposed or padded much.
  template <class Term>
  [[gnu::flatten]] void fill_along_rows(Window window, T* out, Index stride, Term term) const {
    constexpr Index kPass = kDepthStep * kLanes<T>;
    const Index step = raw_rows_.stride();
    for (Index from = 0; from < depth_; from += kPass) {
      const Index to = std::min(depth_, from + kPass);
      for (Index col = 0; col < window.cols; col += kMicroVectors) {
        const T* b = raw_columns_.row(window.col + col);
        for (Index row = 0; row < window.rows; row += kMicroRows) {
          const T* a = raw_rows_.row(window.row + row);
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
    const T* a = centred_rows_.norms() + window.row;
    const T largest = *std::max_element(a, a + window.rows);
    for_each_strip(
        centred_rows_, centred_groups_, window, out, stride, [&](const Strip<T>& strip, Index col) {
          const T* b = centred_columns_.norms() + col;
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
          // Even where the error is harmless, equal rows must come out at exactly zero.
          if (!simd::all(least >
                         norms * (norms <= harmless_norms_ ? splat(blurred_) : splat(near_)))) {
            fill_from_raw({window.row, col, window.rows, kMicroCols<T>}, strip.out, stride);
            ++redone_;
          }
          ++tried_;
        });
  }

  const Geometry& geometry_;
  Index depth_;
  std::vector<T> weights_;
  std::vector<T> centre_;

  RowPanel<T> raw_rows_;
  RowPanel<T> raw_columns_;
  ColumnPanel<T> raw_groups_;
  bool raw_ready_ = false;

  RowPanel<T> centred_rows_;
  RowPanel<T> centred_columns_;
  ColumnPanel<T> centred_groups_;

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
