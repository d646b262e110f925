// The estimators of MMD², each a weighted sum over regions of the Gram matrix.
#include "meanmap/gradient.hpp"
#include "mmd/sorted.hpp"
#include "tiles/origin.hpp"
#include "tiles/pullback.hpp"
#include "tiles/sums.hpp"

#include <array>
#include <utility>

namespace meanmap {
namespace {

using Estimator = MmdOptions::Estimator;
using Gradients = std::span<const Gradient>;

/// Some rows of one sample, with their weights, which are all one if there are none.
struct Side {
  Rows rows;
  std::span<const double> weights;
  bool from_y;
  Index first; ///< in the whole sample
  Mass whole;

  explicit Side(const MmdBlock& block)
      : rows(Rows::all(*block.rows)), weights(block.weights), from_y(block.from_y),
        first(block.first), whole(block.whole) {}

  [[nodiscard]] double weight(Index i) const { return weights.empty() ? 1 : weights[i]; }
  [[nodiscard]] Index end() const { return first + rows.count; }

  /// Those of its rows that lie from `start` up to `stop` in the whole sample.
  [[nodiscard]] Rows among(Index start, Index stop) const {
    start = std::clamp(start, first, end());
    return rows.part(start - first, std::max<Index>(stop - start, 0));
  }

  /// Its part of run `r`, when the whole is cut into `runs` of nearly equal length.
  [[nodiscard]] Side in_run(Index r, Index runs) const {
    const Index start = whole.rows * r / runs;
    const Index stop = whole.rows * (r + 1) / runs;
    Side part = *this;
    part.rows = among(start, stop);
    part.first = std::clamp(start, first, end());
    part.whole = mass_of(stop - start);
    return part;
  }
};

/// The pairs between two sides, or within one.
struct Pairs {
  Side a;
  Side b;
  bool triangle;

  [[nodiscard]] bool crosses() const { return a.from_y != b.from_y; }
};

/// The sum over terms of coefficient × Σ w_i w_j k_ij.
class Terms {
public:
  void add(const Pairs& pairs, double coefficient) {
    if (pairs.a.rows.count > 0 && pairs.b.rows.count > 0) {
      regions_.push_back({pairs.a.rows, pairs.b.rows, pairs.triangle});
      weights_.emplace_back(pairs.a.weights, pairs.b.weights);
      coefficients_.push_back(coefficient);
    }
  }

  [[nodiscard]] double pairs() const { return Partition(regions_).pairs(); }

  template <class T> double evaluate(Engine<T>& engine, Gradients gradients) const {
    std::vector<double> sums(regions_.size());
    engine.reduce(
        engine.partition(regions_),
        [&](const Block& block, Tiler<T>& tiler) {
          Pullback<T> pullback(tiler, gradients, block);
          const double part = sum_of(block, pullback);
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
  template <class T> double sum_of(const Block& block, Pullback<T>& pullback) const {
    const std::span<const double> a = weights_[block.region].first;
    const std::span<const double> b = weights_[block.region].second;
    if (a.empty() && b.empty()) {
      double result = 0;
      pullback.sweep([&] {
        result += total(pullback.evaluate());
        pullback.add();
      });
      return result;
    }
    std::vector<double> rows(block.a.count);
    pullback.sweep([&] {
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

double unbiased_coefficient(const Pairs& pairs) {
  const Mass& a = pairs.a.whole;
  const Mass& b = pairs.b.whole;
  require(a.pairs > 0 && b.pairs > 0, "the estimator needs two rows on each side");
  return pairs.crosses() ? -2 / (a.weight * b.weight) : 1 / a.pairs;
}

void add_off_diagonal(Terms& terms, const Pairs& pairs, const MmdOptions& options) {
  const auto& [a, b, triangle] = pairs;
  const double sign = pairs.crosses() ? -1 : 1;
  switch (options.estimator) {
  case Estimator::unbiased:
    terms.add(pairs, unbiased_coefficient(pairs));
    break;
  case Estimator::biased:
    terms.add(pairs, 2 * sign / (a.whole.weight * b.whole.weight));
    break;
  case Estimator::paired:
    terms.add(pairs, sign / a.whole.pairs);
    break;
  case Estimator::block: {
    const Index runs = options.blocks;
    require(runs > 0 && runs <= a.whole.rows, "the blocks must number from one to the rows");
    require(real(std::max(a.whole.rows, b.whole.rows)) * real(runs) < 0x1p62, "too many rows");
    for (Index r = a.first * runs / a.whole.rows; r < ceil_div(a.end() * runs, a.whole.rows); ++r) {
      const Pairs run{a.in_run(r, runs), b.in_run(r, runs), triangle};
      terms.add(run, unbiased_coefficient(run) / real(runs));
    }
    break;
  }
  case Estimator::linear:
    throw std::invalid_argument("the linear estimator has no shares");
  }
}

/// What rows of equal number add: with themselves if it is biased, or with their partners.
template <class T>
double diagonal_term(Engine<T>& engine, Gradients gradients, const Pairs& pairs,
                     Estimator estimator) {
  const Side& a = pairs.a;
  const Side& b = pairs.b;
  if (estimator == Estimator::paired && pairs.crosses()) {
    return paired_sum(engine, gradients, a.among(b.first, b.end()), b.among(a.first, a.end()),
                      [&](Index) { return 1 / a.whole.pairs; });
  }
  if (estimator == Estimator::biased && pairs.triangle) {
    return paired_sum(engine, gradients, a.rows, a.rows, [&](Index i) {
      return a.weight(i) * a.weight(i) / (a.whole.weight * a.whole.weight);
    });
  }
  return 0;
}

/// The estimator's sum over sets of pairs, whose rows are all from `x` or `y`.
double share_of(std::span<const Pairs> sets, const Kernel& kernel, const Sample& x, const Sample& y,
                Gradients gradients, const MmdOptions& options, const Control& control) {
  Terms terms;
  for (const Pairs& pairs : sets) {
    add_off_diagonal(terms, pairs, options);
  }
  return with_precision(options.precision, [&]<class T>(T) {
    Engine<T> engine(kernel, x, y, control, terms.pairs());
    if (has_direction(gradients)) {
      engine.add_partials();
    }
    double value = terms.evaluate(engine, gradients);
    for (const Pairs& pairs : sets) {
      value += diagonal_term(engine, gradients, pairs, options.estimator);
    }
    return value;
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
    require(side.whole.weight > 0 && side.whole.rows > 0, "a sample is empty");
    require(side.first >= 0 && side.first <= side.whole.rows - side.rows.count,
            "a block lies outside its sample");
  }
  require((estimator != Estimator::paired && estimator != Estimator::linear) ||
              (x.whole.rows == y.whole.rows && x.whole.rows > 1),
          "the estimator needs equal sizes, of two rows or more");
}

} // namespace

Mass mass_of(Index rows, std::span<const double> weights) {
  if (weights.empty()) {
    return {rows, real(rows), real(rows) * real(rows - 1) / 2};
  }
  Mass mass{rows};
  for (const double w : weights) { // without the cancellation of (Σ w)² - Σ w²
    mass.pairs += w * std::exchange(mass.weight, mass.weight + w);
  }
  return mass;
}

double mmd2_share(const Kernel& kernel, const MmdBlock& a, const MmdBlock* b,
                  const MmdOptions& options, const Control& control) {
  const MmdBlock& other = b != nullptr ? *b : a;
  const Pairs pairs{Side(a), Side(other), b == nullptr};
  check(pairs.a, pairs.b, options.estimator);
  return share_of({&pairs, 1}, kernel, *a.rows, *other.rows, {}, options, control);
}

double mmd2(const Kernel& kernel, const Sample& x, const Sample& y, const MmdOptions& options,
            const Control& control) {
  return mmd2_gradient(kernel, Variable{&x}, Variable{&y}, options, control);
}

double mmd2_gradient(const Kernel& kernel, const Sample& x, const Sample& y,
                     std::span<double> x_gradient, std::span<double> y_gradient,
                     const MmdOptions& options, const Control& control) {
  return mmd2_gradient(kernel, Variable{&x, x_gradient}, Variable{&y, y_gradient}, options,
                       control);
}

double mmd2_gradient(const Kernel& kernel, const Variable& first, const Variable& second,
                     const MmdOptions& options, const Control& control) {
  const Sample& x = *first.rows;
  const Sample& y = *second.rows;
  const std::array gradients{Gradient::of(first), Gradient::of(second)};
  const bool along = has_direction(gradients);
  const bool plain = !along && first.gradient.empty() && second.gradient.empty();
  require(&x != &y || plain, "x and y must be two objects");
  const Side a({&x, false, 0, options.x_weights, mass_of(x.rows(), options.x_weights)});
  const Side b({&y, true, 0, options.y_weights, mass_of(y.rows(), options.y_weights)});
  check(a, b, options.estimator);
  const Kernel shifted = centred(kernel, x);
  if (options.estimator == Estimator::linear) {
    return with_precision(options.precision, [&]<class T>(T) {
      Engine<T> engine(shifted, x, y, control, 0);
      if (along) {
        engine.add_partials();
      }
      return linear_term(engine, gradients, x, y);
    });
  }
  const bool sorted =
      x.rows() + y.rows() >= kFewestSorted && plain &&
      (options.estimator == Estimator::unbiased || options.estimator == Estimator::biased) &&
      is_sortable(kernel, x) && is_sortable(kernel, y);
  const std::array sets{Pairs{a, a, true}, Pairs{b, b, true}, Pairs{a, b, false}};
  const double value = sorted ? sorted_mmd2(kernel, x, y, options)
                              : share_of(sets, shifted, x, y, gradients, options, control);
  return options.estimator == Estimator::biased && !along ? squared_norm(value, kernel) : value;
}

} // namespace meanmap
