// Sums over one tile, in float64.
#pragma once

#include "tiles/tiler.hpp"

namespace meanmap {

/// Σ k_ij.
template <class T> double total(const Tile<T>& tile);

/// Σ k_ij l_ij.
template <class T> double inner(const Tile<T>& k, const Tile<T>& l);

/// out[i] += Σ_j k_ij v[j]. A null `v` stands for ones.
template <class T> void add_row_sums(const Tile<T>& tile, const double* v, double* out);

/// out[j] += Σ_i v[i] k_ij. A null `v` stands for ones.
template <class T> void add_column_sums(const Tile<T>& tile, const double* v, double* out);

} // namespace meanmap
