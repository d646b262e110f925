#include "cumulants/atoms.hpp"

#include "runtime/random.hpp"
#include "tiles/powers.hpp"
#include "tiles/profiles.hpp"

#include <cmath>

namespace meanmap {
namespace {

/// As a share of the largest feature.
constexpr double kRounding = 1e-10;

struct Entry {
  Index stratum;
  double key;
  Index row;
};

/// Fills in all but the features, and gives an entry of each atom. The rows of a stratum that have
/// no entry are one more atom, with a key of zero.
template <class Same>
std::vector<Entry> group(std::vector<Entry> entries, const Strata& strata, Same same,
                         Atoms& atoms) {
  require(std::ranges::all_of(entries, [](const Entry& e) { return std::isfinite(e.key); }),
          "the values must be finite");
  std::ranges::sort(entries, {}, [](const Entry& e) { return std::pair(e.stratum, e.key); });
  std::vector<Entry> firsts;
  std::vector<Index> atom_of_entry;
  auto entry = entries.begin();
  for (Index s = 0; s < strata.count(); ++s) {
    atoms.starts.push_back(atoms.size());
    const auto end = std::find_if(entry, entries.end(), [&](auto& e) { return e.stratum != s; });
    if (const Index unlisted = strata.sizes[s] - (end - entry); unlisted > 0) {
      firsts.push_back({s, 0, -1});
      atoms.counts.push_back(real(unlisted));
    }
    for (const auto first = entry; entry != end; ++entry) {
      if (entry == first || !same(firsts.back(), *entry)) {
        firsts.push_back(*entry);
        atoms.counts.push_back(0);
      }
      ++atoms.counts.back();
      atom_of_entry.push_back(atoms.size() - 1);
    }
  }
  atoms.starts.push_back(atoms.size());
  atoms.of_row.resize(strata.rows());
  std::ranges::transform(strata.of_row, atoms.of_row.begin(),
                         [&](Index s) { return atoms.starts[s]; });
  for (std::size_t e = 0; e < entries.size(); ++e) {
    atoms.of_row[entries[e].row] = atom_of_entry[e];
  }
  return firsts;
}

void centre(Atoms& atoms, const Strata& strata) {
  std::vector<double> mean(atoms.width());
  for (Index s = 0; s < strata.count(); ++s) {
    std::ranges::fill(mean, 0);
    for (const Index a : atoms.in(s)) {
      const double share = atoms.counts[a] / real(strata.sizes[s]);
      for (Index k = 0; k < atoms.width(); ++k) {
        mean[k] += share * atoms.features(a, k);
      }
    }
    for (const Index a : atoms.in(s)) {
      for (Index k = 0; k < atoms.width(); ++k) {
        atoms.features(a, k) -= mean[k];
      }
    }
  }
}

/// An atom, drawn in proportion to its count times its residual.
Index draw_pivot(std::span<const double> counts, std::span<const double> residuals, double place) {
  Index pivot = 0;
  for (Index a = 0; a < std::ssize(counts) && place > 0; ++a) {
    place -= counts[a] * residuals[a];
    pivot = residuals[a] > 0 ? a : pivot;
  }
  return pivot;
}

} // namespace

Strata::Strata(std::span<const Index> stratum_of_row) : of_row(stratum_of_row) {
  require(rows() > 0 && std::ranges::min(of_row) >= 0 && std::ranges::max(of_row) < rows(),
          "each row needs a stratum, numbered below the rows");
  sizes.resize(std::ranges::max(of_row) + 1);
  for (const Index s : of_row) {
    ++sizes[s];
  }
}

double Atoms::trace(Index stratum) const {
  double total = 0;
  for (const Index a : in(stratum)) {
    total += counts[a] * squared_norm(a);
  }
  return total;
}

void Atoms::scale(Index stratum, double factor) {
  for (const Index a : in(stratum)) {
    std::for_each_n(&features(a, 0), width(), [=](double& value) { value *= factor; });
  }
}

Atoms atoms_of_features(In rows, const Strata& strata) {
  // Equal rows are neighbours along a random direction.
  Random random(0);
  std::vector<double> direction(rows.cols);
  std::ranges::generate(direction, [&] { return random.uniform() - 0.5; });
  std::vector<Entry> entries;
  double largest = 0;
  for (Index i = 0; i < rows.rows; ++i) {
    entries.push_back({strata.of_row[i], dot(direction, &rows(i, 0)), i});
    largest = std::max(largest, peak(&rows(i, 0), rows.cols));
  }
  const auto same = [&](const Entry& a, const Entry& b) {
    return std::equal(&rows(a.row, 0), &rows(a.row, 0) + rows.cols, &rows(b.row, 0),
                      [=](double u, double v) { return std::abs(u - v) <= kRounding * largest; });
  };
  Atoms atoms;
  const std::vector<Entry> firsts = group(std::move(entries), strata, same, atoms);
  atoms.features = Matrix(atoms.size(), rows.cols);
  for (Index a = 0; a < atoms.size(); ++a) {
    std::copy_n(&rows(firsts[a].row, 0), rows.cols, &atoms.features(a, 0));
  }
  centre(atoms, strata);
  return atoms;
}

Atoms atoms_of_column(std::span<const double> values, std::span<const Index> rows,
                      const Strata& strata, double bandwidth, Index rank, double tolerance) {
  std::vector<Entry> entries;
  entries.reserve(values.size());
  for (std::size_t e = 0; e < values.size(); ++e) {
    if (values[e] != 0) {
      entries.push_back({strata.of_row[rows[e]], values[e], rows[e]});
    }
  }
  Atoms atoms;
  const std::vector<Entry> firsts =
      group(std::move(entries), strata, [](auto& a, auto& b) { return a.key == b.key; }, atoms);

  const Profile<double> gaussian = make_profile<double>({"gaussian", 1, {}});
  const double n = real(strata.rows());
  std::vector<std::vector<double>> columns;
  std::vector<double> residuals(atoms.size(), 1);
  Random random(0);
  double left = n;
  double centred_trace = n; // an upper bound, which falls to the value
  while (std::ssize(columns) < rank && left > std::max(tolerance * centred_trace, 1e-12 * n)) {
    const Index pivot = draw_pivot(atoms.counts, residuals, left * random.uniform());
    std::vector<double> column(atoms.size() + kProfileOverrun);
    std::ranges::transform(firsts, column.begin(), [&](const Entry& e) {
      return std::min(std::pow((e.key - firsts[pivot].key) / bandwidth, 2), 1e300);
    });
    gaussian.apply(column.data(), column.data(), atoms.size());
    for (const std::vector<double>& earlier : columns) {
      std::ranges::transform(column, earlier, column.begin(),
                             [at = earlier[pivot]](double k, double f) { return k - at * f; });
    }
    const double unit = 1 / std::sqrt(residuals[pivot]);
    for (Index a = 0; a < atoms.size(); ++a) {
      column[a] *= unit;
      residuals[a] -= column[a] * column[a];
      residuals[a] = residuals[a] > 1e-13 ? residuals[a] : 0;
    }
    left = dot(atoms.counts, residuals.data());
    centred_trace -= std::pow(dot(atoms.counts, column.data()), 2) / n;
    columns.push_back(std::move(column));
  }
  atoms.features = Matrix(atoms.size(), std::ssize(columns));
  for (Index a = 0; a < atoms.size(); ++a) {
    std::ranges::transform(columns, &atoms.features(a, 0), [=](auto& column) { return column[a]; });
  }
  centre(atoms, strata);
  return atoms;
}

} // namespace meanmap
