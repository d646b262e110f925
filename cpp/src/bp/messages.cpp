#include "bp/messages.hpp"

namespace meanmap {
namespace {

// So many factors at the lowest floor still leave room above the subnormal numbers.
constexpr double kLowestFloor = 1e-12;
constexpr Index kSafeFactors = 16;
constexpr double kLowestLogarithm = -450;

} // namespace

Out Sheet::shaped(Index rows, Index cols) {
  const Index stride = round_up(cols, kPowerRun);
  if (cols != cols_) {
    std::fill_n(values_.reserve(kBatch * stride), kBatch * stride, 1.0);
    cols_ = cols;
  }
  return {values_.data(), rows, cols, stride};
}

Sender::Sender(const Transition& transition, Index from, Index to) {
  const Index rank = transition.rank;
  const auto fits = [=](std::span<const double> factor, Index states) {
    return std::ssize(factor) % rank == 0 && std::ssize(factor) / rank == states;
  };
  require(rank > 0 && to > 0 && fits(transition.spread, to) &&
              (from == 0 || fits(transition.gather, from)),
          "a transition does not fit the states of its nodes");
  const In gather{transition.gather.data(), from, rank, rank};
  const In spread{transition.spread.data(), rank, to, to};
  gather_.assign(gather);
  spread_.assign(spread);
  if (from > 0 && from * to < round_up(rank, kMicroCols<double>) * (from + to) && to <= 512) {
    Matrix whole(from, to);
    add_product(whole.view(), gather, spread);
    whole_.assign(whole.view());
  }
}

Out Sender::send(In functions, Sheet& between, Sheet& into) const {
  return whole_.rows() > 0 ? multiply(functions, whole_, into)
                           : spread(gather(functions, between), into);
}

Out Sender::multiply(In rows, const PackedMatrix<double>& matrix, Sheet& into) {
  const Out out = into.shaped(rows.rows, matrix.cols());
  matrix.multiply(rows, out.data, out.stride);
  return out;
}

void clip(double* message, Index states, double floor) {
  const double scale = 1 / peak(message, states);
  if (scale == 0 || !std::isfinite(scale)) {
    std::fill_n(message, states, 1.0);
    return;
  }
#pragma omp simd
  for (Index j = 0; j < states; ++j) {
    const double value = message[j] * scale;
    message[j] = value > floor ? value : floor;
  }
}

void cavity(const double* belief, const double* message, double exponent, Index states,
            double* out) {
  if (out != message) {
    std::copy_n(message, states, out);
  }
  raise(out, states, -exponent);
  std::transform(out, out + states, belief, out, std::multiplies{});
}

void Product::start(Index states) {
  states_ = states;
  factors_ = 0;
  values_.assign(round_up(states, kPowerRun), 1);
  logarithms_.clear();
}

void Product::multiply(const double* message) {
  if (factors_ == kSafeFactors) {
    fold_into_logarithms();
  }
  std::transform(message, message + states_, values_.data(), values_.data(), std::multiplies{});
  ++factors_;
}

void Product::fold_into_logarithms() {
  logarithms_.resize(states_);
  for (Index j = 0; j < states_; ++j) {
    logarithms_[j] += std::log(std::exchange(values_[j], 1));
  }
  factors_ = 0;
}

void Product::finish(double exponent, const double* likelihood, double* out) {
  double* values = values_.data();
  if (logarithms_.empty()) {
    raise(values, states_, exponent);
  } else {
    fold_into_logarithms();
    std::ranges::transform(logarithms_, values, [=, top = std::ranges::max(logarithms_)](double l) {
      return std::exp(std::max(exponent * (l - top), kLowestLogarithm));
    });
  }
  if (likelihood != nullptr) {
    std::transform(values, values + states_, likelihood, values, std::multiplies{});
  }
  std::transform(values, values + states_, out,
                 [scale = 1 / peak(values, states_)](double value) { return value * scale; });
}

void check_floor(double floor) {
  require(floor >= kLowestFloor && floor < 1, "the floor of messages must lie in [1e-12, 1)");
}

} // namespace meanmap
