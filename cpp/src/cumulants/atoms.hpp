// Atoms: the distinct rows of each stratum, with their counts. Sparse counts have very few.
#pragma once

#include "linalg/linalg.hpp"
#include "runtime/support.hpp"

namespace meanmap {

/// As std::views::iota, which Clang before 16 cannot compile with libstdc++.
struct Iota {
  Index first, last;

  [[nodiscard]] Iota begin() const { return *this; }
  [[nodiscard]] Index end() const { return last; }
  Index operator*() const { return first; }
  void operator++() { ++first; }
  bool operator==(Index place) const { return first == place; }
};

struct Strata {
  std::span<const Index> of_row;
  std::vector<Index> sizes;

  explicit Strata(std::span<const Index> stratum_of_row);

  [[nodiscard]] Index rows() const { return std::ssize(of_row); }
  [[nodiscard]] Index count() const { return std::ssize(sizes); }
};

struct Atoms {
  Matrix features{0, 0}; ///< centred within strata
  std::vector<double> counts;
  std::vector<Index> starts; ///< of each stratum's atoms, and then their number
  std::vector<Index> of_row;

  [[nodiscard]] Index size() const { return std::ssize(counts); }
  [[nodiscard]] Index width() const { return features.view().cols; }
  [[nodiscard]] Iota in(Index stratum) const { return {starts[stratum], starts[stratum + 1]}; }
  [[nodiscard]] std::span<const double> operator[](Index atom) const {
    return {&features.view()(atom, 0), static_cast<std::size_t>(width())};
  }

  [[nodiscard]] double squared_norm(Index atom) const {
    return dot((*this)[atom], (*this)[atom].data());
  }
  [[nodiscard]] double trace(Index stratum) const;
  void scale(Index stratum, double factor);
};

/// Rows that differ only by rounding are one atom.
Atoms atoms_of_features(In rows, const Strata& strata);

/// Of a variable that is zero but at `rows`, with Gaussian features from randomly pivoted Cholesky.
Atoms atoms_of_column(std::span<const double> values, std::span<const Index> rows,
                      const Strata& strata, double bandwidth, Index rank, double tolerance);

} // namespace meanmap
