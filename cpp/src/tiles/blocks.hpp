// How sets of pairs are cut into pieces of work. The cuts depend on shapes alone.
#pragma once

#include "tiles/rows.hpp"

namespace meanmap {

constexpr Index kLargestEdge = 1152;

/// The pairs of a row of `a` and a row of `b`. In a triangle the two count positions alike, and
/// only pairs with a's position before b's belong.
struct Block {
  Rows a;
  Rows b;
  bool triangle = false;
  Index region = 0; ///< which of the partitioned regions it was cut from

  static Block within(Rows rows) { return {rows, rows, true}; }
  [[nodiscard]] double pairs() const;
};

class Partition {
public:
  /// No block is given an edge below `least_edge` for the sake of having more of them.
  explicit Partition(std::vector<Block> regions, Index least_edge = 0);

  [[nodiscard]] Index size() const { return starts_.back(); }
  [[nodiscard]] double pairs() const { return pairs_; }
  [[nodiscard]] double rows() const { return rows_; } ///< on both sides of all regions
  Block operator[](Index piece) const;

private:
  void cut(Index edge);

  std::vector<Block> regions_;
  std::vector<Index> starts_; ///< each region's first piece
  Index edge_ = 0;
  double pairs_ = 0;
  double rows_ = 0;
};

} // namespace meanmap
