#include "tiles/tiler.hpp"

namespace meanmap {

template <class T> Tiler<T>::Tiler(const Plan<T>& plan, Job& job) : plan_(plan), job_(job) {
  for (const Geometry& geometry : plan.geometries) {
    sources_.push_back(geometry.metric.kind == Metric::Kind::supplied ? supplied_source<T>(geometry)
                       : geometry.sparse                              ? sparse_source<T>(geometry)
                                                                      : dense_source<T>(geometry));
  }
}

template <class T>
void Tiler<T>::sweep(const Block& block, Shape shape, const std::function<void()>& consume) {
  if (shape.rows == 0) {
    // Narrow rows: the tile stays in L1. Wide ones: more rows reuse each group of columns.
    shape = plan_.depth <= 32 ? Shape{24, 512 / sizeof(T)} : Shape{96, 192};
  }
  reserve(std::min(shape.rows, round_up(block.a.count, kMicroRows)) *
          std::min(shape.cols, round_up(block.b.count, kMicroCols<T>)));
  triangle_ = block.triangle;

  // Panels are what the sources hold in scratch space. Each panel of columns reads all rows anew,
  // so it takes up to 8 MB. If the rows are few, it stays in L2.
  const auto fit = [&](Index bytes) { return bytes / Index{sizeof(T)} / (plan_.depth + 1); };
  const Index wanted = std::clamp(8 * block.a.count, fit(Index{1} << 18), fit(Index{1} << 23));
  const Index panel_cols = plan_.sparse ? block.b.count : std::max<Index>(wanted / 64 * 64, 64);
  const Index panel_rows = plan_.calls_back ? kLargestEdge : shape.rows;
  for (Index j = 0; j < block.b.count; j += panel_cols) {
    const Rows columns = block.b.part(j, panel_cols);
    for (const auto& source : sources_) {
      source->set_columns(columns, block.a.count);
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
  const Index alignment = std::max<Index>(kMicroCols<T>, shape.strip);
  for (const auto& source : sources_) {
    source->set_rows(rows);
  }
  for (Index i = 0; i < rows.count; i += shape.rows) {
    const Index skipped = triangle_ ? std::max<Index>(rows.first + i - columns.first, 0) : 0;
    for (Index j = skipped / alignment * alignment; j < columns.count; j += shape.cols) {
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

template <class T>
void Tiler<T>::sweep_paired(Rows a, Rows b, const std::function<void()>& consume) {
  const Index step = std::clamp<Index>((Index{1} << 16) / (plan_.depth + 1), 1, 512);
  reserve(round_up(std::min(step, a.count), kMicroCols<T>));
  triangle_ = false;
  for (Index first = 0; first < a.count; first += step) {
    const Index pairs = std::min(step, a.count - first);
    tile_ = {a.first + first, b.first + first, 1, pairs, round_up(pairs, kMicroCols<T>), nullptr};
    for (Index g = 0; g < std::ssize(sources_); ++g) {
      sources_[g]->fill_paired(a.part(first, pairs), b.part(first, pairs), scratch(metrics_, g));
    }
    consume();
  }
}

template <class T> void Tiler<T>::paired(Rows a, Rows b, double* out, Index kernel) {
  sweep_paired(a, b, [&] { out = std::copy_n(evaluate(kernel).values, tile_.cols, out); });
}

template <class T> Tile<T> Tiler<T>::evaluate(Index kernel, Index slot) {
  return make_tile(kernel, slot, {});
}

template <class T> Tile<T> Tiler<T>::differentiate(Index kernel, Index slot) {
  for (const Index geometry : plan_.reads[kernel]) {
    std::fill_n(slopes(geometry), count(), T{0});
  }
  const Tile<T> tile = make_tile(kernel, slot, Outer{1, nullptr});
  const Index padded = std::min(size_, round_up(tile.rows, kMicroRows) * tile.stride);
  for (const Index geometry : plan_.reads[kernel]) {
    mask(slopes(geometry));
    std::fill(slopes(geometry) + count(), slopes(geometry) + padded, T{0});
  }
  return tile;
}

template <class T> void Tiler<T>::reserve(Index size) {
  if (size + kProfileOverrun > size_) {
    size_ = size + kProfileOverrun;
    metrics_.clear();
    slopes_.clear();
    slots_.clear();
    operands_.clear();
  }
}

template <class T> T* Tiler<T>::scratch(std::vector<Buffer<T>>& buffers, Index which) {
  while (std::ssize(buffers) <= which) {
    // Profiles run over the padding too, which could hold slow subnormals if uninitialised.
    std::fill_n(buffers.emplace_back().reserve(size_), size_, T{0});
  }
  return buffers[which].data();
}

template <class T> void Tiler<T>::mask(T* values) const {
  const Tile<T> tile = tile_;
  if (tile.cols < tile.stride || (triangle_ && tile.col < tile.row + tile.rows)) {
    for (Index i = 0; i < tile.rows; ++i) {
      T* row = values + i * tile.stride;
      std::fill(row + tile.cols, row + tile.stride, T{0});
      std::fill_n(row, triangle_ ? std::min(tile.row + i + 1 - tile.col, tile.cols) : 0, T{0});
    }
  }
}

template <class T>
Tile<T> Tiler<T>::make_tile(Index kernel, Index slot, std::optional<Outer> outer) {
  // A lone leaf overwrites its metric, which halves what must stay in L1.
  T* out = plan_.leaves == 1 ? metrics_[0].data() : scratch(slots_, slot);
  compute(plan_.formulas[kernel], out, 0, outer);
  mask(out);
  Tile<T> tile = tile_;
  tile.values = out;
  return tile;
}

/// Operands from `level` up are free to use. With `outer`, the leaves add to the slopes as well.
template <class T>
void Tiler<T>::compute(const Formula<T>& formula, T* out, Index level, std::optional<Outer> outer) {
  if (outer) {
    outer->factor *= formula.weight;
  }
  if (formula.form == Kernel::Form::leaf) {
    compute_leaf(formula, out, level, outer);
  }
  for (const Formula<T>& part : formula.parts) {
    std::optional<Outer> inner = outer;
    if (inner && formula.form == Kernel::Form::product) {
      inner->others = other_factors(formula, part, level + 1, inner->others);
    }
    T* operand = &part == formula.parts.data() ? out : scratch(operands_, level);
    compute(part, operand, level + (outer ? 2 : 1), inner);
    if (operand != out && formula.form == Kernel::Form::sum) {
      std::transform(out, out + count(), operand, out, std::plus{});
    } else if (operand != out) {
      std::transform(out, out + count(), operand, out, std::multiplies{});
    }
  }
  if (formula.weight != 1 || formula.offset != 0) {
    std::for_each_n(out, count(), [weight = formula.weight, offset = formula.offset](T& value) {
      value = value * weight + offset;
    });
  }
}

template <class T>
void Tiler<T>::compute_leaf(const Formula<T>& leaf, T* out, Index level,
                            std::optional<Outer> outer) {
  const T* metric = metrics_[leaf.geometry].data();
  const Index size = count();
  if (!outer) {
    leaf.profile.apply(metric, out, size);
    return;
  }
  T* sums = slopes(leaf.geometry);
  if (outer->others == nullptr) {
    leaf.profile.differentiate(metric, out, sums, outer->factor, size);
    return;
  }
  T* own = scratch(operands_, level);
  std::fill_n(own, size, T{0});
  leaf.profile.differentiate(metric, out, own, outer->factor, size);
  for (Index i = 0; i < size; ++i) {
    sums[i] += own[i] * outer->others[i];
  }
}

/// `others`, or else ones, times every factor of the product but `part`.
template <class T>
const T* Tiler<T>::other_factors(const Formula<T>& product, const Formula<T>& part, Index level,
                                 const T* others) {
  T* result = scratch(operands_, level);
  T* operand = scratch(operands_, level + 1);
  others != nullptr ? std::copy_n(others, count(), result) : std::fill_n(result, count(), T{1});
  for (const Formula<T>& other : product.parts) {
    if (&other != &part) {
      compute(other, operand, level + 2, {});
      std::transform(result, result + count(), operand, result, std::multiplies{});
    }
  }
  return result;
}

template class Tiler<float>;
template class Tiler<double>;

} // namespace meanmap
