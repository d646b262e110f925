#include "tiles/pullback.hpp"

namespace meanmap {
namespace {

using Kind = Metric::Kind;

Request find(std::span<const Gradient> gradients, const Geometry& geometry, Rows rows) {
  for (const auto& [sample, which, values, direction, for_scale] : gradients) {
    if (sample != rows.sample || which != geometry.metric.table ||
        (values.empty() && direction == nullptr) || geometry.metric.kind == Kind::mismatch) {
      continue;
    }
    require(!geometry.sparse && geometry.metric.kind != Kind::supplied,
            "a gradient needs dense rows, and a kernel with a formula");
    const auto& table = rows.table<Dense>(which);
    require(values.empty() || std::ssize(values) == table.rows * table.cols,
            "a gradient must have the shape of its table");
    if (direction != nullptr) {
      const Dense* rates = which < std::ssize(direction->tables)
                               ? std::get_if<Dense>(&direction->tables[which])
                               : nullptr;
      require(rates != nullptr && rates->rows == table.rows && rates->cols == table.cols,
              "a direction must be dense, and have the shape of its table");
    }
    return {values.empty() ? nullptr : values.data(), direction, for_scale};
  }
  return {};
}

template <class T> void add_products(const T* a, const T* b, T* __restrict out, Index count) {
  for (Index i = 0; i < count; ++i) {
    out[i] += a[i] * b[i];
  }
}

} // namespace

Cost gradient_cost(std::span<const Gradient> gradients) {
  Index width = 0;
  for (const Gradient& gradient : gradients) {
    width += std::ssize(gradient.values) / std::max<Index>(gradient.sample->rows(), 1);
  }
  return {.nanoseconds = (has_direction(gradients) ? 0.05 : 0.02) * real(width),
          .numbers = 1 + 2 * kLargestEdge * width};
}

template <class T>
Pullback<T>::Pullback(Tiler<T>& tiler, std::span<const Gradient> gradients, const Block& block,
                      bool paired)
    : tiler_(tiler), block_(block), paired_(paired) {
  for (Index g = 0; g < std::ssize(tiler.plan().geometries); ++g) {
    const Geometry& geometry = tiler.plan().geometries[g];
    const std::array requests{find(gradients, geometry, block.a),
                              find(gradients, geometry, block.b)};
    if (std::ranges::any_of(requests, [](const Request& request) {
          return request.gradient != nullptr || request.direction != nullptr;
        })) {
      links_.emplace_back(g, geometry, block, requests, paired);
    }
  }
}

template <class T> void Pullback<T>::sweep(const std::function<void()>& consume) {
  const auto any = [&](auto holds) { return std::ranges::any_of(links_, holds, &Link::chain); };
  if (!tiler_.plan().partials.empty() && !any(&Chain<T>::moves)) {
    return;
  }
  if (paired_) {
    tiler_.sweep_paired(block_.a, block_.b, consume);
  } else if (links_.empty() || any(&Chain<T>::wide)) {
    tiler_.sweep(block_, links_.empty() ? Shape{} : Shape{96, 192}, consume);
  } else {
    // Wide tiles, since each row's sums are added across their lanes once a tile.
    tiler_.sweep(block_, {tiler_.plan().depth <= 32 ? 12 : 24, 1024 / sizeof(T)}, consume);
  }
}

template <class T> Tile<T> Pullback<T>::evaluate(Index kernel, Index slot) {
  bool wanted = false;
  for (Link& link : links_) {
    if (reads(kernel, link)) {
      wanted = true;
      link.chain.inspect(tiler_.metric(link.geometry));
      link.slopes = tiler_.slopes(link.geometry);
    }
  }
  tile_ = !tiler_.plan().partials.empty() ? evaluate_along()
          : wanted                        ? tiler_.differentiate(kernel, slot)
                                          : tiler_.evaluate(kernel, slot);
  return tile_;
}

template <class T> Tile<T> Pullback<T>::evaluate_along() {
  Tile<T> tile = tiler_.metric(0);
  const Index count = tile.rows * tile.stride;
  const Index size = round_up(tile.rows, kMicroRows) * tile.stride + kProfileOverrun;
  const auto zeros = [&](Buffer<T>& buffer) {
    std::fill_n(buffer.reserve(size), size, T{0});
    return buffer.data();
  };
  T* values = zeros(values_);
  T* rates = rates_.reserve(size);
  for (Link& link : links_) {
    link.slopes = zeros(link.buffers[0]);
  }
  for (Link& link : links_) {
    if (!link.chain.moves()) {
      continue;
    }
    const Index partial = tiler_.plan().partials[link.geometry];
    const T* by_metric = tiler_.differentiate(partial).values;
    link.chain.push(rates);
    add_products(by_metric, rates, values, count);
    link.rate_slopes = link.buffers[1].reserve(size);
    std::fill_n(std::copy_n(by_metric, count, link.rate_slopes), size - count, T{0});
    for (const Link& other : links_) {
      if (reads(partial, other)) {
        add_products(tiler_.slopes(other.geometry), rates, other.slopes, count);
      }
    }
  }
  tile.values = values;
  return tile;
}

template <class T> void Pullback<T>::add(Index kernel) {
  for (Link& link : links_) {
    if (reads(kernel, link)) {
      link.chain.pull(link.slopes);
    }
    if (link.rate_slopes != nullptr) {
      link.chain.pull_rates(link.rate_slopes);
    }
  }
}

template <class T> Increments Pullback<T>::finish(double factor) const {
  Increments increments;
  for (const Link& link : links_) {
    link.chain.finish(factor, increments);
  }
  return increments;
}

template <class T>
double paired_sum(Engine<T>& engine, std::span<const Gradient> gradients, Rows a, Rows b,
                  const std::function<double(Index)>& coefficient, Index kernel) {
  constexpr Index kPiece = 512;
  double total = 0;
  engine.job().reduce(
      ceil_div(a.count, kPiece), engine.nanoseconds(16 * real(a.count)),
      [&](Index piece, int worker) {
        const Block block{a.part(piece * kPiece, kPiece), b.part(piece * kPiece, kPiece)};
        Pullback<T> pullback(engine.tiler(worker), gradients, block, true);
        double part = 0;
        pullback.sweep([&] {
          const Tile<T> tile = pullback.evaluate(kernel);
          const auto at = [&](Index, Index j) { return coefficient(tile.col - b.first + j); };
          pullback.add(kernel, at);
          for (Index j = 0; j < tile.cols; ++j) {
            part += at(0, j) * tile.values[j];
          }
        });
        return std::pair(part, pullback.finish(1));
      },
      [&](Index, const auto& result) {
        total += result.first;
        result.second.commit();
      },
      8);
  return total;
}

template class Pullback<float>;
template class Pullback<double>;
template double paired_sum(Engine<float>&, std::span<const Gradient>, Rows, Rows,
                           const std::function<double(Index)>&, Index);
template double paired_sum(Engine<double>&, std::span<const Gradient>, Rows, Rows,
                           const std::function<double(Index)>&, Index);

} // namespace meanmap
