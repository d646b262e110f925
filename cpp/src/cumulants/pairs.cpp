#include "cumulants/pairs.hpp"

#include "meanmap/cumulants.hpp"

#include <cmath>
#include <map>

namespace meanmap {
namespace {

constexpr Index kStrip = 128; ///< rows of a Gram matrix at a time

/// Each atom's chance to be among about `most`. Those far from the centre matter most to cubes.
std::vector<double> inclusion_chances(const Atoms& atoms, Index most) {
  std::vector<double> chances(atoms.size(), 1);
  if (atoms.size() <= most) {
    return chances;
  }
  std::vector<double> shares(atoms.size());
  for (Index a = 0; a < atoms.size(); ++a) {
    const double square = atoms.squared_norm(a);
    shares[a] = atoms.counts[a] * square * std::sqrt(square);
  }
  const double floor = 0.2 * sum(shares) / real(atoms.size()) + 1e-300;
  double factor = real(most) / (6 * floor * real(atoms.size()));
  for (int round = 0; round < 4; ++round) {
    std::ranges::transform(shares, chances.begin(),
                           [=](double share) { return std::min(factor * (share + floor), 1.0); });
    factor *= real(most) / sum(chances);
  }
  return chances;
}

/// A systematic sample of the atoms.
struct Picked {
  std::vector<Index> atoms;
  std::vector<Index> strata;
  std::vector<double> weights; ///< count over chance
  std::vector<double> shifts;  ///< within a stratum, Ã_ij = φ_i·φ_j + shifts[i] + shifts[j]
  std::vector<double> marks;
  std::vector<Index> starts; ///< of each run of one stratum, and then their number

  Picked(const Atoms& all, std::span<const double> deltas, std::span<const double> all_marks,
         const Strata& of, Index most) {
    const auto chances = inclusion_chances(all, most);
    double owed = 0.5;
    for (Index s = 0; s < of.count(); ++s) {
      const double n = real(of.sizes[s]);
      double total = 0;
      for (const Index a : all.in(s)) {
        total += all.counts[a] * deltas[a];
      }
      for (const Index a : all.in(s)) {
        owed += chances[a];
        if (owed < 1) {
          continue;
        }
        owed -= 1;
        if (strata.empty() || strata.back() != s) {
          starts.push_back(size());
        }
        atoms.push_back(a);
        strata.push_back(s);
        weights.push_back(all.counts[a] / chances[a]);
        shifts.push_back((deltas[a] - total / (2 * n)) / n);
        marks.push_back(all_marks[a]);
      }
    }
    starts.push_back(size());
  }

  [[nodiscard]] Index size() const { return std::ssize(atoms); }

  /// Adds `weight` times the pairs of atom i with those from `first` up to `last`.
  void add(Index i, double weight, const double* values, Index first, Index last,
           PairSums& to) const {
    double squares = 0;
    double cubes = 0;
    double marked = 0;
#pragma omp simd reduction(+ : squares, cubes, marked)
    for (Index j = first; j < last; ++j) {
      const double weighted = weights[j] * values[j];
      squares += weighted * values[j];
      cubes += weighted * values[j] * values[j];
      marked += weighted * marks[j];
    }
    to.squares += weight * squares;
    to.cubes += weight * cubes;
    to.marked_squares += weight * marks[i] * squares;
    to.marked += weight * marks[i] * marked;
  }
};

/// Σ Ã_ij² is a product of the two strata's scatter matrices, less Σ δ_i ‖φ_i‖² within one.
void make_squares_exact(Pairs& pairs, const Atoms& atoms, std::span<const double> deltas,
                        const Classes& classes, Job& job) {
  const Index count = classes.count();
  const Index entries = atoms.width() * atoms.width();
  Matrix pooled(count, entries);
  Matrix products(count, count);
  for (Index s = 0; s < std::ssize(pairs.within); ++s) {
    const Matrix own = scatter(atoms, atoms.starts[s], atoms.starts[s + 1], job);
    const std::span values(own.view().data, entries);
    const Index c = classes.of_stratum[s];
    add(values, &pooled(c, 0));
    pairs.within[s].squares = dot(values, values.data());
    products(c, c) -= pairs.within[s].squares;
    for (const Index a : atoms.in(s)) {
      pairs.within[s].squares -= atoms.counts[a] * deltas[a] * atoms.squared_norm(a);
    }
  }
  add_product(products.view(), pooled.view(), pooled.view().transposed());
  for (Index at = 0; at < count * count; ++at) {
    pairs.between[at].squares = products(at / count, at % count);
  }
}

} // namespace

Classes::Classes(const Atoms& target, const Strata& strata) {
  std::map<std::vector<double>, Index> known;
  for (Index s = 0; s < strata.count(); ++s) {
    std::vector<double> rows;
    rows.reserve((target.starts[s + 1] - target.starts[s]) * (target.width() + 1));
    for (const Index a : target.in(s)) {
      rows.push_back(target.counts[a]);
      rows.insert(rows.end(), target[a].begin(), target[a].end());
    }
    const auto [found, fresh] = known.emplace(std::move(rows), count());
    if (fresh) {
      sizes.push_back(strata.sizes[s]);
      members.push_back(0);
    }
    of_stratum.push_back(found->second);
    ++members[found->second];
  }
  require(count() <= kMostStrata, "the moments serve at most 1,024 strata that differ");
}

Pairs::Pairs(const Atoms& atoms, std::span<const double> deltas, std::span<const double> marks,
             const Strata& strata, const Classes& classes, Index most, Job& job)
    : within(strata.count()), between(classes.count() * classes.count()) {
  const Picked picked(atoms, deltas, marks, strata, most);
  Matrix features(picked.size(), atoms.width());
  for (Index i = 0; i < picked.size(); ++i) {
    std::ranges::copy(atoms[picked.atoms[i]], &features(i, 0));
  }
  for (Index top = 0; top < picked.size(); top += kStrip) {
    Matrix gram(std::min(kStrip, picked.size() - top), picked.size());
    add_product(gram.view(), features.view().middle_rows(top, gram.view().rows),
                features.view().transposed());
    for (Index i = top; i < top + gram.view().rows; ++i) {
      double* values = &gram(i - top, 0);
      const Index s = picked.strata[i];
      for (std::size_t run = 0; run + 1 < picked.starts.size(); ++run) {
        const Index first = picked.starts[run];
        const Index last = picked.starts[run + 1];
        if (const Index t = picked.strata[first]; t != s) {
          picked.add(i, picked.weights[i], values, first, last,
                     between[classes.of_stratum[s] * classes.count() + classes.of_stratum[t]]);
          continue;
        }
        for (Index j = first; j < last; ++j) {
          values[j] += picked.shifts[i] + picked.shifts[j];
        }
        picked.add(i, picked.weights[i], values, first, i, within[s]);
        picked.add(i, atoms.counts[picked.atoms[i]] - 1, values, i, i + 1, within[s]);
        picked.add(i, picked.weights[i], values, i + 1, last, within[s]);
      }
    }
    job.poll();
  }
  if (picked.size() < atoms.size()) {
    make_squares_exact(*this, atoms, deltas, classes, job);
  }
}

Matrix scatter(const Atoms& atoms, Index first, Index last, Job& job) {
  constexpr Index kRows = 1024;
  Matrix total(atoms.width(), atoms.width());
  for (; first < last; first += kRows) {
    Matrix weighted(atoms.width(), std::min(kRows, last - first));
    for (Index i = 0; i < weighted.view().cols; ++i) {
      const double root = std::sqrt(atoms.counts[first + i]);
      for (Index k = 0; k < atoms.width(); ++k) {
        weighted(k, i) = root * atoms[first + i][k];
      }
    }
    add_square(total.view(), weighted.view());
    job.poll();
  }
  mirror_lower(total.view());
  return total;
}

} // namespace meanmap
