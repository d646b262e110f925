// Sums over the pairs of different rows of one side.
//
// Its centred Gram matrix is Ã + HΔH, where H centres within strata and Δ is the diagonal matrix
// that leaves Ã with a diagonal of zeros. The two parts are uncorrelated under permutation.
#pragma once

#include "cumulants/atoms.hpp"
#include "runtime/job.hpp"

namespace meanmap {

/// With u the rows' marks in the statistic's linear part.
struct PairSums {
  double squares = 0;        ///< Σ Ã_ij²
  double cubes = 0;          ///< Σ Ã_ij³
  double marked_squares = 0; ///< Σ u_i Ã_ij²
  double marked = 0;         ///< Σ u_i Ã_ij u_j
};

/// Strata in which the target has the same rows, so that the other side's sums can be pooled.
struct Classes {
  std::vector<Index> of_stratum;
  std::vector<Index> sizes;   ///< the rows of each of its strata
  std::vector<Index> members; ///< its strata

  Classes(const Atoms& target, const Strata& strata);

  [[nodiscard]] Index count() const { return std::ssize(sizes); }
};

struct Pairs {
  std::vector<PairSums> within;  ///< each stratum
  std::vector<PairSums> between; ///< different strata, by the classes of i and of j

  Pairs() = default;
  /// Among more than `most` atoms, all but the squares are Horvitz–Thompson estimates.
  Pairs(const Atoms& atoms, std::span<const double> deltas, std::span<const double> marks,
        const Strata& strata, const Classes& classes, Index most, Job& job);
};

/// Σ count φ φᵀ over the atoms from `first` up to `last`.
Matrix scatter(const Atoms& atoms, Index first, Index last, Job& job);

} // namespace meanmap
