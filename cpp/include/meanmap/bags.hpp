// Inner products of the mean embeddings of many samples. Matrices of results are row-major.
#pragma once

#include "meanmap/control.hpp"
#include "meanmap/kernel.hpp"

namespace meanmap {

/// Samples stored one after another. Bag i has rows offsets[i], ..., offsets[i + 1] - 1.
struct Bags {
  Sample rows;
  std::span<const Index> offsets;

  [[nodiscard]] Index count() const { return std::ssize(offsets) - 1; }
  [[nodiscard]] Index size(Index bag) const { return offsets[bag + 1] - offsets[bag]; }
};

/// out[i, j] = the mean of k over the pairs of a row of x's bag i and a row of y's bag j.
/// A null `y` means x, for half the work and exact symmetry.
void bag_gram(const Kernel& kernel, const Bags& x, const Bags* y, std::span<double> out,
              Precision precision = Precision::float64, const Control& control = {});

/// The diagonal of that matrix for x alone: each embedding's squared norm.
std::vector<double> bag_gram_diagonal(const Kernel& kernel, const Bags& x,
                                      Precision precision = Precision::float64,
                                      const Control& control = {});

} // namespace meanmap
