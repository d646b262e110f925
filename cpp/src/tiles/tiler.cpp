#include "tiles/tiler.hpp"

namespace meanmap {

template <class T> Tiler<T>::Tiler(const Plan<T>& plan, Job& job) : plan_(plan), job_(job) {
  for (const Geometry& geometry : plan.geometries) {
    sources_.push_back(geometry.metric.kind == Metric::Kind::given ? given_source<T>(geometry)
                       : geometry.sparse                           ? sparse_source<T>(geometry)
                                                                   : dense_source<T>(geometry));
  }
}

template <class T>
void Tiler<T>::sweep(const Block& block, Shape shape, const std::function<void()>& consume) {
  if (shape.rows == 0) {
    // Shallow rows: the tile stays in L1. Deep ones: more rows reuse each group of columns.
    shape = plan_.depth <= 32 ? Shape{24, 512 / sizeof(T)} : Shape{96, 192};
  }
  reserve(std::min(shape.rows, round_up(block.a.count, kMicroRows)) *
          std::min(shape.cols, round_up(block.b.count, kMicroCols<T>)));
  triangle_ = block.triangle;

  // Panels are what the sources hold in scratch space: about 8 MB of columns, fewer of rows.
  const Index fit = std::max<Index>(64, (Index{8} << 20) / sizeof(T) / (plan_.depth + 1) / 64 * 64);
  const Index panel_cols = plan_.sparse ? block.b.count : fit;
  const Index panel_rows = plan_.calls_back ? kLargestEdge : shape.rows;
  for (Index j = 0; j < block.b.count; j += panel_cols) {
    const Rows columns = block.b.part(j, panel_cols);
    for (const auto& source : sources_) {
      source->set_columns(columns);
    }
    for (Index i = 0; i < block.a.count; i += panel_rows) {
      const Rows rows = block.a.part(i, panel_rows);
      if (!triangle_ || rows.first < columns.first + columns.count) {
        sweep_panels(rows, columns, shape, consume);
      }
    }
  }
}

template <class T>
void Tiler<T>::sweep_panels(Rows rows, Rows columns, Shape shape,
                            const std::function<void()>& consume) {
  constexpr Index kAlignment =
      std::max<Index>(kMicroCols<T>, 8); // consumers may work by bytes of labels
  for (const auto& source : sources_) {
    source->set_rows(rows);
  }
  for (Index i = 0; i < rows.count; i += shape.rows) {
    const Index skipped = triangle_ ? std::max<Index>(rows.first + i - columns.first, 0) : 0;
    for (Index j = skipped / kAlignment * kAlignment; j < columns.count; j += shape.cols) {
      const Window window{i, j, std::min(shape.rows, rows.count - i),
                          std::min(shape.cols, columns.count - j)};
      tile_ = {rows.first + i,
               columns.first + j,
               window.rows,
               window.cols,
               round_up(window.cols, kMicroCols<T>),
               nullptr};
      for (Index g = 0; g < std::ssize(sources_); ++g) {
        sources_[g]->fill(window, scratch(metrics_, g), tile_.stride);
      }
      consume();
    }
    job_.poll();
  }
}

template <class T> Tile<T> Tiler<T>::evaluate(Index kernel, Index slot) {
  Tile<T> tile = tile_;
  T* values = compute(kernel, slot, tile.rows * tile.stride);
  if (tile.cols < tile.stride || (triangle_ && tile.col < tile.row + tile.rows)) {
    for (Index i = 0; i < tile.rows; ++i) {
      T* row = values + i * tile.stride;
      std::fill(row + tile.cols, row + tile.stride, T{0});
      std::fill_n(row, triangle_ ? std::min(tile.row + i + 1 - tile.col, tile.cols) : 0, T{0});
    }
  }
  tile.values = values;
  return tile;
}

template <class T> void Tiler<T>::paired(Rows a, Rows b, double* out, Index kernel) {
  const Index step = std::clamp<Index>((Index{1} << 16) / (plan_.depth + 1), 1, 512);
  reserve(step);
  for (Index first = 0; first < a.count; first += step) {
    const Index count = std::min(step, a.count - first);
    for (Index g = 0; g < std::ssize(sources_); ++g) {
      sources_[g]->fill_paired(a.part(first, count), b.part(first, count), scratch(metrics_, g));
    }
    std::copy_n(compute(kernel, 0, count), count, out + first);
  }
}

template <class T> void Tiler<T>::reserve(Index size) {
  if (size + kProfileOverrun > size_) {
    size_ = size + kProfileOverrun;
    metrics_.clear();
    slots_.clear();
    operands_.clear();
  }
}

template <class T> T* Tiler<T>::scratch(std::vector<Buffer<T>>& buffers, Index which) {
  while (std::ssize(buffers) <= which) {
    // Profiles run over the padding too, and stray bits there could be slow subnormals.
    std::fill_n(buffers.emplace_back().reserve(size_), size_, T{0});
  }
  return buffers[which].data();
}

template <class T> T* Tiler<T>::compute(Index kernel, Index slot, Index count) {
  // A lone leaf overwrites its metric, which halves what must stay in L1.
  T* out = plan_.leaves == 1 ? metrics_[0].data() : scratch(slots_, slot);
  compute(plan_.formulas[kernel], out, count, 0);
  return out;
}

template <class T>
void Tiler<T>::compute(const Formula<T>& formula, T* out, Index count, Index level) {
  if (formula.form == Kernel::Form::leaf) {
    formula.profile.apply(metrics_[formula.geometry].data(), out, count);
  } else {
    compute(formula.parts[0], out, count, level);
    for (const Formula<T>& part : std::span(formula.parts).subspan(1)) {
      T* operand = scratch(operands_, level);
      compute(part, operand, count, level + 1);
      if (formula.form == Kernel::Form::sum) {
        std::transform(out, out + count, operand, out, std::plus{});
      } else {
        std::transform(out, out + count, operand, out, std::multiplies{});
      }
    }
  }
  if (formula.weight != 1 || formula.offset != 0) {
    std::for_each_n(out, count, [weight = formula.weight, offset = formula.offset](T& value) {
      value = value * weight + offset;
    });
  }
}

template class Tiler<float>;
template class Tiler<double>;

} // namespace meanmap
