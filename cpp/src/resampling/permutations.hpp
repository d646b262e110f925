// Rearrangements of one variable's rows, each made from its number alone.
#pragma once

#include "meanmap/resampling.hpp"
#include "runtime/random.hpp"
#include "runtime/support.hpp"

namespace meanmap {

/// Rearrangement 0 is the observed one.
class Permutations {
public:
  Permutations(const Shuffles& shuffles, const Resamples& resamples);

  [[nodiscard]] Index count() const { return count_; }
  [[nodiscard]] Index rows() const { return std::ssize(shuffles_.rows); }
  [[nodiscard]] bool enumerated() const { return enumerated_; }

  /// For each row, the row that takes its place.
  [[nodiscard]] std::vector<Index> operator[](Index number) const;

private:
  Shuffles shuffles_;
  Random random_;
  Index count_;
  bool enumerated_;
};

} // namespace meanmap
