// The consumer that keeps the tiles.
#pragma once

#include "linalg/linalg.hpp"
#include "tiles/engine.hpp"

namespace meanmap {

/// Writes a block's values to `out`, whose corner is the pair at position (row, col).
template <class T>
void store(const Block& block, Tiler<T>& tiler, View<T> out, Index row = 0, Index col = 0);

/// The whole symmetric matrix of `rows`.
template <class T>
void store_symmetric(Engine<T>& engine, Rows rows, View<T> out, Index kernel = 0);

} // namespace meanmap
