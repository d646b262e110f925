// The estimators of MMD², each a weighted sum over regions of the Gram matrix.
#include "meanmap/gradient.hpp"
#include "tiles/pullback.hpp"
#include "tiles/sums.hpp"

namespace meanmap {
namespace {

using Estimator = MmdOptions::Estimator;
using Gradients = std::span<const Gradient>;

/// Rows with their weights, which are all one if there are none.
struct Side {
  Rows rows;
  std::span<const double> weights;

  [[nodiscard]] double weight(Index i) const { return weights.empty() ? 1 : weights[i]; }
  [[nodiscard]] double mass() const { return weights.empty() ? real(rows.count) : sum(weights); }

  /// Σ w_i w_j over i < j, without the cancellation of mass² - Σ w².
  [[nodiscard]] double pair_mass() const {
    double before = 0;
    double pairs = 0;
    for (const double w : weights) {
      pairs += w * std::exchange(before, before + w);
    }
    return weights.empty() ? real(rows.count) * real(rows.count - 1) / 2 : pairs;
  }
};

/// The sum over terms of coefficient × Σ w_i w_j k_ij.
class Terms {
public:
  void add_within(const Side& side, double coefficient) { add(side, side, true, coefficient); }
  void add_between(const Side& a, const Side& b, double coefficient) {
    add(a, b, false, coefficient);
  }

  void add_unbiased(const Side& x, const Side& y, double share) {
    require(x.pair_mass() > 0 && y.pair_mass() > 0, "the estimator needs two rows on each side");
    add_within(x, share / x.pair_mass());
    add_within(y, share / y.pair_mass());
    add_between(x, y, -2 * share / (x.mass() * y.mass()));
  }

  [[nodiscard]] double pairs() const { return Partition(regions_).pairs(); }

  template <class T> double evaluate(Engine<T>& engine, Gradients gradients) const {
    std::vector<double> sums(regions_.size());
    engine.reduce(
        engine.partition(regions_),
        [&](const Block& block, Tiler<T>& tiler) {
          Pullback<T> pullback(tiler, gradients, block);
          const double part = sum_of(block, tiler, pullback);
          return std::pair(part, pullback.finish(coefficients_[block.region]));
        },
        [&](const Block& block, const auto& part) {
          sums[block.region] += part.first;
          part.second.commit();
        },
        gradient_cost(gradients));
    return dot(sums, coefficients_.data());
  }

private:
  void add(const Side& a, const Side& b, bool triangle, double coefficient) {
    regions_.push_back({a.rows, b.rows, triangle});
    weights_.emplace_back(a.weights, b.weights);
    coefficients_.push_back(coefficient);
  }

  template <class T>
  double sum_of(const Block& block, Tiler<T>& tiler, Pullback<T>& pullback) const {
    const std::span<const double> a = weights_[block.region].first;
    const std::span<const double> b = weights_[block.region].second;
    if (a.empty() && b.empty()) {
      double result = 0;
      tiler.sweep(block, pullback.shape(), [&] {
        result += total(pullback.evaluate());
        pullback.add();
      });
      return result;
    }
    std::vector<double> rows(block.a.count);
    tiler.sweep(block, pullback.shape(), [&] {
      const Tile<T> tile = pullback.evaluate();
      pullback.add(0, [a, b, tile](Index i, Index j) {
        return (a.empty() ? 1 : a[tile.row + i]) * (b.empty() ? 1 : b[tile.col + j]);
      });
      add_row_sums(tile, b.empty() ? nullptr : &b[tile.col], &rows[tile.row - block.a.first]);
    });
    return a.empty() ? sum(rows) : dot(rows, &a[block.a.first]);
  }

  std::vector<Block> regions_;
  std::vector<std::pair<std::span<const double>, std::span<const double>>> weights_;
  std::vector<double> coefficients_;
};

/// Block `b` of `blocks` runs of nearly equal length.
Side block_of(const Side& side, Index b, Index blocks) {
  const Index first = side.rows.count * b / blocks;
  return {side.rows.part(first, side.rows.count * (b + 1) / blocks - first), {}};
}

Terms off_diagonal_terms(const Side& x, const Side& y, const MmdOptions& options) {
  Terms terms;
  switch (options.estimator) {
  case Estimator::unbiased:
    terms.add_unbiased(x, y, 1);
    break;
  case Estimator::biased:
    terms.add_within(x, 2 / (x.mass() * x.mass()));
    terms.add_within(y, 2 / (y.mass() * y.mass()));
    terms.add_between(x, y, -2 / (x.mass() * y.mass()));
    break;
  case Estimator::paired:
    terms.add_within(x, 1 / x.pair_mass());
    terms.add_within(y, 1 / x.pair_mass());
    terms.add_between(x, y, -1 / x.pair_mass());
    break;
  case Estimator::block:
    require(options.blocks > 0, "there must be at least one block");
    for (Index b = 0; b < options.blocks; ++b) {
      terms.add_unbiased(block_of(x, b, options.blocks), block_of(y, b, options.blocks),
                         1 / real(options.blocks));
    }
    break;
  case Estimator::linear:
    break;
  }
  return terms;
}

/// Σ w_i² k(x_i, x_i) / (Σ w)².
template <class T> double diagonal_term(Engine<T>& engine, Gradients gradients, const Side& side) {
  return paired_sum(engine, gradients, side.rows, side.rows, [&, mass = side.mass()](Index i) {
    return side.weight(i) * side.weight(i) / (mass * mass);
  });
}

/// The mean of k(x, x') + k(y, y') - k(x, y') - k(y, x') over the rows (0, 1), (2, 3), ...
template <class T>
double linear_term(Engine<T>& engine, Gradients gradients, const Sample& x, const Sample& y) {
  constexpr Index kChunk = Index{1} << 18;
  const Index pairs = x.rows() / 2;
  double result = 0;
  for (Index first = 0; first < pairs; first += kChunk) {
    std::vector<Index> even;
    std::vector<Index> odd;
    for (Index i = first; i < std::min(pairs, first + kChunk); ++i) {
      even.push_back(2 * i);
      odd.push_back(2 * i + 1);
    }
    const auto term = [&](const Sample& a, const Sample& b, double sign) {
      return paired_sum(engine, gradients, Rows::picked(a, even), Rows::picked(b, odd),
                        [=](Index) { return sign / real(pairs); });
    };
    result += (term(x, x, 1) + term(x, y, -1)) + (term(y, y, 1) + term(y, x, -1));
  }
  return result;
}

void check(const Side& x, const Side& y, Estimator estimator) {
  for (const Side& side : {x, y}) {
    require(side.weights.empty() ||
                (std::ssize(side.weights) == side.rows.count &&
                 (estimator == Estimator::unbiased || estimator == Estimator::biased)),
            "weights need one value a row, and the biased or unbiased estimator");
    require(side.mass() > 0, "a sample is empty");
  }
  require((estimator != Estimator::paired && estimator != Estimator::linear) ||
              (x.rows.count == y.rows.count && x.rows.count > 1),
          "the estimator needs equal sizes, of two rows or more");
}

} // namespace

double mmd2(const Kernel& kernel, const Sample& x, const Sample& y, const MmdOptions& options,
            const Control& control) {
  return mmd2_gradient(kernel, x, y, {}, {}, options, control);
}

double mmd2_gradient(const Kernel& kernel, const Sample& x, const Sample& y,
                     std::span<double> x_gradient, std::span<double> y_gradient,
                     const MmdOptions& options, const Control& control) {
  require(&x != &y || (x_gradient.empty() && y_gradient.empty()), "x and y must be two objects");
  const std::array gradients{Gradient{&x, 0, x_gradient}, Gradient{&y, 0, y_gradient}};
  const Side a{Rows::all(x), options.x_weights};
  const Side b{Rows::all(y), options.y_weights};
  check(a, b, options.estimator);
  const Terms terms = off_diagonal_terms(a, b, options);
  return with_precision(options.precision, [&]<class T>(T) {
    Engine<T> engine(kernel, x, y, control, terms.pairs());
    const double value = terms.evaluate(engine, gradients);
    switch (options.estimator) {
    case Estimator::biased:
      return value + diagonal_term(engine, gradients, a) + diagonal_term(engine, gradients, b);
    case Estimator::paired:
      return value + paired_sum(engine, gradients, a.rows, b.rows,
                                [share = 1 / a.pair_mass()](Index) { return share; });
    case Estimator::linear:
      return linear_term(engine, gradients, x, y);
    default:
      return value;
    }
  });
}

} // namespace meanmap
