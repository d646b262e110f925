// Bilinear forms in a Gram matrix, with their derivatives. The witness and weighted means are such.
#include "tiles/pullback.hpp"
#include "tiles/sums.hpp"

namespace meanmap {
namespace {

/// What a block adds to the gradients by each form's p and q, and by the rows.
struct Contribution {
  std::vector<std::vector<double>> by_p;
  std::vector<std::vector<double>> by_q;
  Increments by_rows;
};

/// Adds the gradient of Σ p_i q_j k_ij over the forms, on one tile.
template <class T>
void pull_forms(Pullback<T>& pullback, std::span<const BilinearForm> forms, const Tile<T>& tile,
                std::vector<T>& scratch) {
  scratch.resize((tile.rows + 1) * tile.stride);
  T* q = scratch.data();
  T* all = q + tile.stride;
  if (forms.size() == 1) {
    std::copy_n(&forms[0].q[tile.col], tile.cols, q);
    pullback.add(0, [p = &forms[0].p[tile.row], q](Index i, Index j) {
      return static_cast<T>(p[i]) * q[j];
    });
    return;
  }
  std::fill_n(all, tile.rows * tile.stride, T{0});
  for (const BilinearForm& form : forms) {
    std::copy_n(&form.q[tile.col], tile.cols, q);
    for (Index i = 0; i < tile.rows; ++i) {
      const auto p = static_cast<T>(form.p[tile.row + i]);
      T* __restrict row = all + i * tile.stride;
      for (Index j = 0; j < tile.cols; ++j) {
        row[j] += p * q[j];
      }
    }
  }
  pullback.add(0, [all, stride = tile.stride](Index i, Index j) { return all[i * stride + j]; });
}

template <class T>
Contribution contribution(const Block& block, Tiler<T>& tiler, std::span<const Gradient> gradients,
                          std::span<const BilinearForm> forms) {
  Contribution sums;
  for (const BilinearForm& form : forms) {
    sums.by_p.emplace_back(form.p_gradient.empty() ? 0 : block.a.count);
    sums.by_q.emplace_back(form.q_gradient.empty() ? 0 : block.b.count);
  }
  const bool wanted = !gradients[0].values.empty() || !gradients[1].values.empty();
  Pullback<T> pullback(tiler, gradients, block);
  std::vector<T> scratch;
  pullback.sweep([&] {
    const Tile<T> tile = pullback.evaluate();
    for (std::size_t f = 0; f < forms.size(); ++f) {
      if (!sums.by_p[f].empty()) {
        add_row_sums(tile, &forms[f].q[tile.col], &sums.by_p[f][tile.row - block.a.first]);
      }
      if (!sums.by_q[f].empty()) {
        add_column_sums(tile, &forms[f].p[tile.row], &sums.by_q[f][tile.col - block.b.first]);
      }
    }
    if (wanted) {
      pull_forms(pullback, forms, tile, scratch);
    }
  });
  sums.by_rows = pullback.finish(1);
  return sums;
}

} // namespace

void bilinear_gradient(const Kernel& kernel, const Variable& a, const Variable* b,
                       std::span<const BilinearForm> forms, Precision precision,
                       const Control& control) {
  const Variable& other = b != nullptr ? *b : a;
  require(&a == &other || a.rows != other.rows, "two variables must be two objects");
  const Block all{Rows::all(*a.rows), Rows::all(*other.rows), b == nullptr};
  for (const auto& [p, q, p_gradient, q_gradient] : forms) {
    require(std::ssize(p) == all.a.count && (p_gradient.empty() || p_gradient.size() == p.size()) &&
                std::ssize(q) == all.b.count &&
                (q_gradient.empty() || q_gradient.size() == q.size()),
            "a form needs a value for each row and column of the Gram matrix");
  }
  const std::array gradients{Gradient::of(a), Gradient::of(other)};
  with_precision(precision, [&]<class T>(T) {
    Engine<T> engine(kernel, *a.rows, *other.rows, control, all.pairs());
    if (has_direction(gradients)) {
      engine.add_partials();
    }
    engine.reduce(
        engine.partition({all}),
        [&](const Block& block, Tiler<T>& tiler) {
          return contribution(block, tiler, gradients, forms);
        },
        [&](const Block& block, const Contribution& sums) {
          for (std::size_t f = 0; f < forms.size(); ++f) {
            if (!sums.by_p[f].empty()) {
              add(sums.by_p[f], &forms[f].p_gradient[block.a.first]);
            }
            if (!sums.by_q[f].empty()) {
              add(sums.by_q[f], &forms[f].q_gradient[block.b.first]);
            }
          }
          sums.by_rows.commit();
        },
        gradient_cost(gradients));
  });
}

} // namespace meanmap
