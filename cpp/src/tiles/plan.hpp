// Kernels checked against their samples, with the distances that they share found once.
#pragma once

#include "tiles/profiles.hpp"
#include "tiles/source.hpp"

#include <optional>
#include <set>

namespace meanmap {

/// Refuses offsets or indices that would lead outside the table.
void check(const Sparse& table);

template <class T> struct Formula {
  Kernel::Form form;
  T weight;
  std::vector<Formula> parts;
  Index geometry = 0;
  Profile<T> profile;
  T offset = 0;
  Recipe recipe{}; ///< of the profile
};

template <class T> class Plan {
public:
  Plan(std::span<const Kernel> kernels, const Sample& x, const Sample& y);

  std::vector<Geometry> geometries;
  std::vector<Formula<T>> formulas;   ///< one for each kernel
  std::vector<std::set<Index>> reads; ///< the geometries of each kernel
  std::vector<Index> partials;        ///< by geometry, the formula of the derivative by its metric
  Index leaves = 0;
  Index depth = 0;         ///< columns read for one row, or entries if sparse
  bool calls_back = false; ///< to the caller's function, which only the calling thread may do
  bool sparse = false;

  /// Appends the first kernel's derivatives by its metrics, as further formulas.
  void add_partials();

  /// A rough cost of one pair.
  [[nodiscard]] double nanoseconds() const {
    return 0.5 * real(leaves) + (sparse ? 1 : 0) + 0.04 * real(depth);
  }

private:
  Formula<T> compile(const Kernel& kernel, const Sample& x, const Sample& y);
  void finish_leaf(Formula<T>& leaf);
  std::optional<Formula<T>> partial(const Formula<T>& formula, Index geometry);
  Index share(Geometry geometry, const Sample& x);
};

} // namespace meanmap
