#pragma once

#include "linalg/linalg.hpp"
#include "tiles/engine.hpp"

namespace meanmap {

/// The most rows whose features are made at once.
constexpr Index kFeatureRun = 576;

/// L⁻¹ k(pivots, rows) in scratch space, a column for each row.
Out features(Tiler<double>& tiler, const Sample& pivots, In lower, Rows rows,
             Buffer<double>& scratch);

/// A rough time for the features of so many rows.
double feature_nanoseconds(const Engine<double>& engine, Index rows, Index rank);

} // namespace meanmap
