// HSIC is Σ A_ij B_ij over centred matrices A and B, so its derivative by k_ij is B_ij.
// One pass over the tiles finds what centres them, and a second pulls the gradient back.
#include "meanmap/gradient.hpp"

#include "gram/moments.hpp"
#include "tiles/origin.hpp"
#include "tiles/pullback.hpp"

namespace meanmap {
namespace {

/// A kernel matrix, whose centred form is k_ij - shifts[i] - shifts[j].
/// The unbiased estimator leaves out the diagonal, which is then zero here.
struct Centring {
  std::vector<double> diagonal;
  std::vector<double> row_sums;
  std::vector<double> shifts;

  template <class T>
  Centring(Engine<T>& engine, Rows rows, Index kernel, const Moments& sums, bool unbiased)
      : diagonal(unbiased ? std::vector<double>(rows.count) : engine.paired(rows, rows, kernel)),
        row_sums(sums.row_sums[kernel]) {
    add(diagonal, row_sums.data());
    const double n = real(rows.count);
    const double half_mean = sum(row_sums) / (2 * (unbiased ? n - 1 : n));
    for (const double row_sum : row_sums) {
      shifts.push_back((row_sum - half_mean) / (unbiased ? n - 2 : n));
    }
  }

  /// Σ A_ij B_ij, from Σ k_ij l_ij off the diagonal.
  [[nodiscard]] double inner(const Centring& other, double off_diagonal) const {
    return off_diagonal + dot(diagonal, other.diagonal.data()) -
           2 * dot(shifts, other.row_sums.data());
  }
};

/// The derivative by the entries of one matrix: the other's centred form, plus a share of its own.
template <class T> struct Slopes {
  T share;
  std::vector<T> shifts;
  std::vector<double> diagonal;

  Slopes(const Centring& own, const Centring& other, double own_share)
      : share(static_cast<T>(own_share)) {
    for (std::size_t i = 0; i < own.shifts.size(); ++i) {
      const double shift = other.shifts[i] + own_share * own.shifts[i];
      shifts.push_back(static_cast<T>(shift));
      diagonal.push_back(other.diagonal[i] + own_share * own.diagonal[i] - 2 * shift);
    }
  }

  [[nodiscard]] auto on(const Tile<T>& own, const Tile<T>& other) const {
    return [own, other, factor = share, down = &shifts[own.row], across = &shifts[own.col]](
               Index i, Index j) { return other[i][j] + factor * own[i][j] - down[i] - across[j]; };
  }
};

} // namespace

double hsic_gradient(const Kernel& x_kernel, const Kernel& y_kernel, const Sample& both,
                     std::span<const std::span<double>> gradients, HsicEstimator estimator,
                     Precision precision, const Control& control) {
  const bool debiased = estimator == HsicEstimator::debiased;
  const bool unbiased = debiased || estimator == HsicEstimator::unbiased;
  const bool normalised = debiased || estimator == HsicEstimator::normalised;
  require(both.rows() >= (unbiased ? 4 : 2), "HSIC needs two rows, or four to be unbiased");
  require(gradients.size() == both.tables.size(), "there must be a gradient for each table");
  std::vector<Gradient> targets;
  for (const std::span<double> values : gradients) {
    targets.push_back({&both, std::ssize(targets), values});
  }
  std::vector<KernelPair> pairs{{0, 1}, {0, 0}, {1, 1}};
  pairs.resize(normalised ? 3 : 1);

  const Rows all = Rows::all(both);
  const double n = real(all.count);
  return with_precision(precision, [&]<class T>(T) {
    Engine<T> engine(std::array{centred(x_kernel, both), centred(y_kernel, both)}, both, both,
                     control, n * n);
    const std::vector<double> constants = engine.subtract_constants(all);
    const Moments sums = moments(engine, Block::within(all), pairs);
    const Centring k(engine, all, 0, sums, unbiased);
    const Centring l(engine, all, 1, sums, unbiased);
    const double kl = k.inner(l, sums.products[0]);

    double divisor = unbiased ? n * (n - 3) : n * n;
    std::array<double, 2> own_shares{};
    if (normalised) {
      const std::array squares{k.inner(k, sums.products[1]), l.inner(l, sums.products[2])};
      divisor = std::sqrt(squares[0]) * std::sqrt(squares[1]);
      for (const Index i : {0, 1}) {
        constexpr double kEpsilon = std::numeric_limits<T>::epsilon();
        const double rounding = n * std::abs(constants[i]) * 4 * kEpsilon;
        if (squares[i] <= rounding * rounding ||
            (debiased && squares[i] <= kLeastUnbiased * kEpsilon * sums.products[1 + i])) {
          return 0.0; // the variable is constant
        }
        own_shares[i] = -kl / squares[i];
      }
    }
    const std::array derivatives{Slopes<T>(k, l, own_shares[0]), Slopes<T>(l, k, own_shares[1])};
    pull_back(engine, {Block::within(all)}, targets, 2 / divisor,
              [&](const Block&, auto& pullback) {
                const std::array tiles{pullback.evaluate(0, 0), pullback.evaluate(1, 1)};
                for (const Index i : {0, 1}) {
                  pullback.add(i, derivatives[i].on(tiles[i], tiles[1 - i]));
                }
              });
    for (Index i = 0; i < 2 && !unbiased; ++i) {
      const auto coefficient = [&](Index row) { return derivatives[i].diagonal[row] / divisor; };
      paired_sum(engine, targets, all, all, coefficient, i);
    }
    const double value = normalised ? std::clamp(kl / divisor, -1.0, 1.0) : kl / divisor;
    return unbiased ? value : squared_norm(value, x_kernel, y_kernel);
  });
}

} // namespace meanmap
