// The tile loop inside the parallel loop. Every algorithm on kernel values starts here.
#pragma once

#include "tiles/tiler.hpp"

#include <compare>

namespace meanmap {

/// What a consumer costs, roughly.
struct Cost {
  double nanoseconds = 0; ///< for each pair
  Index numbers = 1;      ///< in the result of each block
};

template <class T> class Engine {
public:
  /// The kernels will meet rows of `x` and `y`. Progress counts pairs, `work` of them in all.
  Engine(std::span<const Kernel> kernels, const Sample& x, const Sample& y, const Control& control,
         double work)
      : plan_(kernels, x, y), job_(control, work), tilers_(job_.threads()) {}

  Engine(const Kernel& kernel, const Sample& x, const Sample& y, const Control& control,
         double work)
      : Engine({&kernel, 1}, x, y, control, work) {}

  Job& job() { return job_; }
  [[nodiscard]] Index kernels() const { return std::ssize(plan_.formulas); }

  /// Cuts regions into blocks. A caller's function and an inverted index want large ones.
  [[nodiscard]] Partition partition(std::vector<Block> regions, Index least_edge = 0) const {
    return Partition(std::move(regions), plan_.calls_back ? kLargestEdge
                                         : plan_.sparse   ? kLargestEdge / 2
                                                          : least_edge);
  }

  /// A rough time for so many pairs, if a consumer adds `extra` nanoseconds to each.
  /// It is zero where the loop must stay on the calling thread.
  [[nodiscard]] double nanoseconds(double pairs, double extra = 0) const {
    return plan_.calls_back ? 0 : pairs * (plan_.nanoseconds() + extra);
  }

  /// The same for blocks. Reading a row takes as long as some 24 pairs.
  [[nodiscard]] double nanoseconds(const Partition& blocks, double extra = 0) const {
    return nanoseconds(blocks.pairs(), extra) + nanoseconds(24 * blocks.rows());
  }

  Tiler<T>& tiler(int worker) {
    std::unique_ptr<Tiler<T>>& own = tilers_[worker];
    if (!own) {
      own = std::make_unique<Tiler<T>>(plan_, job_);
    }
    return *own;
  }

  /// Runs body(block, tiler) for every block.
  template <class Body> void for_each(const Partition& blocks, Body body) {
    job_.for_each(blocks.size(), nanoseconds(blocks), [&](Index piece, int worker) {
      const Block block = blocks[piece];
      body(block, tiler(worker));
      job_.advance(block.pairs());
    });
  }

  /// Runs make(block, tiler) for every block, and commit(block, result) in a fixed order.
  template <class Make, class Commit>
  void reduce(const Partition& blocks, Make make, Commit commit, Cost cost = {}) {
    job_.reduce(
        blocks.size(), nanoseconds(blocks, cost.nanoseconds),
        [&](Index piece, int worker) {
          const Block block = blocks[piece];
          auto result = make(block, tiler(worker)); // NOLINT(misc-const-correctness): it is moved
          job_.advance(block.pairs());
          return result;
        },
        [&](Index piece, auto& result) { commit(blocks[piece], result); },
        std::clamp<Index>((Index{1} << 19) / cost.numbers, 4, 128));
  }

  /// k(a[i], b[i]) for every i.
  std::vector<double> paired(Rows a, Rows b, Index kernel = 0) {
    constexpr Index kPiece = 2048;
    std::vector<double> values(a.count);
    job_.for_each(ceil_div(a.count, kPiece), nanoseconds(16 * real(a.count)),
                  [&](Index piece, int worker) {
                    const Index first = piece * kPiece;
                    tiler(worker).paired(a.part(first, kPiece), b.part(first, kPiece),
                                         &values[first], kernel);
                  });
    return values;
  }

  /// A factorisation magnifies the errors of kernel values. Call this before any are made.
  void keep_last_digits() {
    for (Geometry& geometry : plan_.geometries) {
      geometry.strict = true;
    }
  }

  /// A consumer that rounds or ranks values magnifies their last bits, which must then not depend
  /// on the order of the rows. Call this before any are made.
  void ignore_places() {
    for (Geometry& geometry : plan_.geometries) {
      geometry.placeless = true;
    }
  }

  /// Turns every `Pullback` to the lone kernel's derivative along directions. Call this first.
  void add_partials() { plan_.add_partials(); }

  /// A typical value of each kernel, from the first rows.
  std::vector<double> constants(Rows rows) {
    const Index pairs = std::min<Index>(rows.count, kConstantRows) - 1;
    std::vector<double> typical;
    for (Index k = 0; k < kernels(); ++k) {
      std::vector<double> values = paired(rows.part(0, pairs), rows.part(1, pairs), k);
      std::ranges::sort(values, [](double a, double b) { return std::strong_order(a, b) < 0; });
      typical.push_back(values.at(pairs / 2));
    }
    return typical;
  }

  /// Lowers each kernel by a constant. A statistic that ignores constants then avoids
  /// cancellation, and is exactly zero on constant data.
  void subtract(std::span<const double> amounts) {
    require(std::ssize(amounts) == kernels(), "there must be a constant for each kernel");
    for (Index k = 0; k < kernels(); ++k) {
      plan_.formulas[k].offset = static_cast<T>(-amounts[k]);
    }
  }

  /// Subtracts the `constants`, and returns them.
  std::vector<double> subtract_constants(Rows rows) {
    std::vector<double> typical = constants(rows);
    subtract(typical);
    return typical;
  }

private:
  Plan<T> plan_;
  Job job_;
  std::vector<std::unique_ptr<Tiler<T>>> tilers_;
};

/// Calls `use` with a value of the type that `precision` names.
template <class Use> auto with_precision(Precision precision, Use use) {
  return precision == Precision::float32 ? use(float{}) : use(double{});
}

} // namespace meanmap
