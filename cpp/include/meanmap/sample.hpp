// Views of the caller's memory. Nothing here owns data or copies it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <variant>
#include <vector>

namespace meanmap {

/// The type of std::ssize on every system. On macOS, std::int64_t is another of the same width.
using Index = std::ptrdiff_t;
static_assert(sizeof(Index) == 8, "meanmap needs a 64-bit system");

enum class Scalar : std::uint8_t { f64, f32, i64, i32, i16, i8, u64, u32, u16, u8 };

/// A matrix of any layout. Strides are in bytes.
struct Dense {
  const void* data = nullptr;
  Scalar type = Scalar::f64;
  Index rows = 0;
  Index cols = 0;
  Index row_stride = 0;
  Index col_stride = 0;

  bool operator==(const Dense&) const = default;
};

/// Compressed sparse rows, with ascending indices within each row.
struct Sparse {
  std::span<const double> values;
  std::span<const Index> indices;
  std::span<const Index> offsets;
  Index rows = 0;
  Index cols = 0;
};

using Table = std::variant<Dense, Sparse>;

/// Observations, a row each. Several tables hold different parts of the same rows.
struct Sample {
  std::vector<Table> tables;

  [[nodiscard]] Index rows() const {
    return tables.empty() ? 0 : std::visit([](const auto& table) { return table.rows; }, tables[0]);
  }
};

} // namespace meanmap
