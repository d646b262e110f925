#include "tiles/chain.hpp"

#include <numbers>

namespace meanmap {
namespace {

using Kind = Metric::Kind;

/// How many times further than two rows lie apart the centre of their products may lie.
template <class T> constexpr double kLever = sizeof(T) == 4 ? 16 : 256;

template <class T> T least(const Tile<T>& tile) {
  constexpr Index kLanes = simd::kLanes<T>;
  T tail = std::numeric_limits<T>::infinity();
  auto whole = simd::splat(tail);
  for (Index i = 0; i < tile.rows; ++i) {
    Index j = 0;
    for (; j + kLanes <= tile.cols; j += kLanes) {
      whole = simd::min(whole, simd::load(tile[i] + j));
    }
    for (; j < tile.cols; ++j) {
      tail = std::min(tail, tile[i][j]);
    }
  }
  return std::min(tail, simd::fold(whole, [](auto a, auto b) { return a < b ? a : b; }));
}

/// Of a periodic column, in radians a unit.
double frequency(const Geometry& geometry) { return 2 * std::numbers::pi / geometry.metric.period; }

/// The part of `sums` along the tangent of a circle at `point`, whose derivative is (-sin, cos).
template <class T> double along_circle(const T* point, const double* sums) {
  return point[0] * sums[1] - point[1] * sums[0];
}

} // namespace

void Increments::commit() const {
  for (const auto& [gradient, rows, metric, values, only] : parts) {
    const Index cols = rows.table<Dense>(metric->table).cols;
    if (!only.empty()) {
      for (Index k = 0; k < std::ssize(only); ++k) {
        gradient[rows[only[k]] * cols + (metric->columns.empty() ? k : metric->columns[k])] +=
            values[k];
      }
      continue;
    }
    const Index width = std::ssize(values) / rows.count;
    for (Index i = 0; i < rows.count; ++i) {
      const std::span<const double> from = std::span(values).subspan(i * width, width);
      double* to = gradient + rows[i] * cols;
      if (metric->columns.empty()) {
        add(from, to);
      }
      for (Index k = 0; k < std::ssize(metric->columns); ++k) {
        to[metric->columns[k]] += from[k];
      }
    }
  }
}

template <class T>
Chain<T>::Chain(const Geometry& geometry, const Block& block, std::array<Request, 2> requests,
                bool paired)
    : geometry_(geometry), rows_{block.a, block.b}, requests_(requests),
      wanted_{requests[0].gradient != nullptr, requests[1].gradient != nullptr},
      still_{requests[0].direction == nullptr, requests[1].direction == nullptr}, paired_(paired) {
  const Kind kind = geometry.metric.kind;
  const Index depth = geometry.depth();
  weights_.assign(depth, kind == Kind::squared_euclidean ? 2 : 1);
  for (Index k = 0; k < depth && !geometry.weights.empty(); ++k) {
    const double weight = geometry.weights[k * geometry.width / depth];
    weights_[k] *= kind == Kind::squared_euclidean ? weight * weight : weight;
  }
  for (const Index side : {0, 1}) {
    values_[side].read(geometry, rows_[side], side == 0 ? kMicroRows : kMicroCols<T>);
    if (moves()) {
      read_tangents(side);
    }
  }
  if (paired || kind == Kind::manhattan || !Products<T>::suits(depth)) {
    return;
  }
  Products<T>& products =
      by_metric_.products.emplace(kind, values_, wanted_, std::array<bool, 2>{});
  if (moves()) {
    by_rate_.products.emplace(kind, tangents_, wanted_, still_);
  }
  if (kind == Kind::squared_euclidean) {
    if (wanted_[0] && wanted_[1] && (for_scale(0) || for_scale(1))) {
      products.spare(for_scale(1) ? 1 : 0);
    }
    // Within a bandwidth, a smooth profile's slope stops growing, and so does the error.
    const double near = products.reach(weights_) / (2 * kLever<T> * kLever<T>);
    too_near_ = near * geometry.slope <= 0.5 ? 0 : near;
  }
}

template <class T> void Chain<T>::read_tangents(Index side) {
  const Metric& metric = geometry_.metric;
  const RowPanel<T>& values = values_[side];
  RowPanel<T>& tangents = tangents_[side];
  tangents.zero_like(values);
  if (still_[side]) {
    return;
  }
  const Index width = geometry_.width;
  std::vector<double> rates(rows_[side].count * width);
  read(std::get<Dense>(requests_[side].direction->tables[metric.table]), rows_[side],
       metric.columns, rates.data(), width);
  for (Index i = 0; i < rows_[side].count; ++i) {
    T* out = tangents.row(i);
    for (Index k = 0; k < width && metric.period == 0; ++k) {
      out[k] = static_cast<T>(weights_[k] * geometry_.unit * rates[i * width + k]);
    }
    for (Index k = 0; k < width && metric.period > 0; ++k) {
      const double turn = weights_[2 * k] * frequency(geometry_) * rates[i * width + k];
      out[2 * k] = static_cast<T>(-turn * values.row(i)[2 * k + 1]);
      out[2 * k + 1] = static_cast<T>(turn * values.row(i)[2 * k]);
    }
  }
}

template <class T> void Chain<T>::inspect(const Tile<T>& metric) {
  tile_ = metric;
  tile_.row -= rows_[0].first;
  tile_.col -= rows_[1].first;
  const bool at_risk = geometry_.cusp && moves();
  if (too_near_ != 0 || at_risk) {
    const T nearest = least(metric);
    cancels_ = too_near_ != 0 && !(nearest > too_near_);
    if (at_risk && nearest == 0) {
      refuse_cusps(tile_);
    }
  }
}

template <class T> void Chain<T>::refuse_cusps(const Tile<T>& metric) const {
  for (Index i = 0; i < metric.rows; ++i) {
    for (Index j = 0; j < metric.cols; ++j) {
      const T* a = tangents_[0].row(paired_ ? metric.col + j : metric.row + i);
      const T* b = tangents_[1].row(metric.col + j);
      require(metric[i][j] != 0 || std::equal(a, a + geometry_.depth(), b),
              "two rows coincide, and the kernel has no second derivative there: take a smooth "
              "one, such as Gaussian, RationalQuadratic or Matern with nu of 1.5 or more");
    }
  }
}

template <class T> Differences<T>& Chain<T>::differences(Sums& sums) {
  return sums.differences
             ? *sums.differences
             : sums.differences.emplace(geometry_.metric.kind, *sums.panels, wanted_, paired_);
}

template <class T> void Chain<T>::push(T* rates) {
  std::fill_n(rates, round_up(tile_.rows, kMicroRows) * tile_.stride, T{0});
  for (const Index side : {0, 1}) {
    if (!still_[side]) {
      differences(by_metric_).push(side, tangents_[side], tile_, rates);
    }
  }
}

template <class T> void Chain<T>::pull(Sums& sums, const T* slopes, bool by_products) {
  tile_.values = slopes;
  if (by_products && sums.products) {
    sums.products->pull(tile_);
  } else if (wanted_[0] || wanted_[1]) {
    differences(sums).pull(tile_);
  }
}

template <class T> void Chain<T>::pull(const T* slopes) { pull(by_metric_, slopes, !cancels_); }

template <class T> void Chain<T>::pull_rates(const T* slopes) {
  // The rate is bilinear in values and tangents, but for a Manhattan distance's, which is flat.
  if (geometry_.metric.kind != Kind::manhattan) {
    pull(by_rate_, slopes, !cancels_);
  }
  if (geometry_.metric.period > 0) {
    pull(by_turn_, slopes, false);
  }
}

template <class T> std::vector<double> Chain<T>::total(const Sums& sums, Index side) const {
  std::vector<double> values(rows_[side].count * geometry_.depth());
  if (sums.differences) {
    sums.differences->add_sums(side, values);
  }
  if (sums.products) {
    sums.products->add_sums(side, values);
  }
  return values;
}

template <class T> std::vector<double> Chain<T>::gradient(Index side, double factor) const {
  const Index count = rows_[side].count;
  const Index depth = geometry_.depth();
  const bool periodic = geometry_.metric.period > 0;
  factor *= periodic ? frequency(geometry_) : geometry_.unit;
  std::vector<double> sums = total(by_metric_, side);
  const std::vector<double> of_rates = moves() ? total(by_rate_, side) : std::vector<double>{};
  for (Index i = 0; i < count; ++i) {
    for (Index k = 0; k < depth; ++k) {
      const Index at = i * depth + k;
      sums[at] = factor * (weights_[k] * sums[at] + (of_rates.empty() ? 0 : of_rates[at]));
    }
  }
  if (!periodic) {
    return sums;
  }
  const std::vector<double> turns = total(by_turn_, side);
  std::vector<double> values;
  for (Index i = 0; i < count; ++i) {
    for (Index k = 0; k < depth; k += 2) {
      const Index at = i * depth + k;
      const double turn = moves() ? along_circle(tangents_[side].row(i) + k, &turns[at]) : 0;
      values.push_back(along_circle(values_[side].row(i) + k, &sums[at]) + factor * turn);
    }
  }
  return values;
}

template <class T> bool Chain<T>::for_scale(Index side) const {
  return requests_[side].for_scale && geometry_.metric.kind == Kind::squared_euclidean &&
         geometry_.metric.period == 0;
}

/// Keeps Σ_i g_ik x_ik, with one value at the row that is largest in column k. Commits are serial.
template <class T> void Chain<T>::fold(Index side, double factor, Increments::Part& part) const {
  const Index depth = geometry_.depth();
  std::vector<double> sums(depth);
  if (by_metric_.products) {
    by_metric_.products->add_spared(side, sums);
  }
  for (Index k = 0; k < depth; ++k) {
    sums[k] *= factor * geometry_.unit * weights_[k];
  }
  std::vector<double> largest(depth);
  part.only.resize(depth);
  for (Index i = 0; i < part.rows.count; ++i) {
    const T* row = values_[side].row(i);
    for (Index k = 0; k < depth; ++k) {
      const double value = row[k];
      const bool larger = std::abs(value) > std::abs(largest[k]);
      sums[k] += part.values[i * depth + k] * value;
      part.only[k] = larger ? i : part.only[k];
      largest[k] = larger ? value : largest[k];
    }
  }
  for (Index k = 0; k < depth; ++k) {
    sums[k] = largest[k] != 0 ? sums[k] / largest[k] : 0;
  }
  part.values = std::move(sums);
}

template <class T> void Chain<T>::finish(double factor, Increments& increments) const {
  for (const Index side : {0, 1}) {
    if (wanted_[side]) {
      increments.parts.push_back(
          {requests_[side].gradient, rows_[side], &geometry_.metric, gradient(side, factor)});
      if (for_scale(side)) {
        fold(side, factor, increments.parts.back());
      }
    }
  }
}

template class Chain<float>;
template class Chain<double>;

} // namespace meanmap
