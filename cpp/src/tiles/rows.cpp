#include "tiles/rows.hpp"

#include <array>
#include <cstring>

namespace meanmap {
namespace {

template <class From, class T>
void read_as(const Dense& table, Rows rows, std::span<const Index> columns, T* out, Index stride) {
  const auto at = [](const char* address) {
    From value; // the caller's memory need not be aligned
    std::memcpy(&value, address, sizeof value);
    return static_cast<T>(value);
  };
  for (Index i = 0; i < rows.count; ++i, out += stride) {
    const char* row = static_cast<const char*>(table.data) + rows[i] * table.row_stride;
    if (!columns.empty()) {
      std::ranges::transform(columns, out, [&](Index j) { return at(row + j * table.col_stride); });
    } else if (table.col_stride == sizeof(From)) {
      for (Index j = 0; j < table.cols; ++j) {
        out[j] = at(row + j * sizeof(From));
      }
    } else {
      for (Index j = 0; j < table.cols; ++j) {
        out[j] = at(row + j * table.col_stride);
      }
    }
  }
}

} // namespace

template <class T>
void read(const Dense& table, Rows rows, std::span<const Index> columns, T* out, Index stride) {
  // In the order of Scalar.
  constexpr std::array readers{read_as<double, T>,        read_as<float, T>,
                               read_as<std::int64_t, T>,  read_as<std::int32_t, T>,
                               read_as<std::int16_t, T>,  read_as<std::int8_t, T>,
                               read_as<std::uint64_t, T>, read_as<std::uint32_t, T>,
                               read_as<std::uint16_t, T>, read_as<std::uint8_t, T>};
  readers.at(static_cast<std::size_t>(table.type))(table, rows, columns, out, stride);
}

template void read(const Dense&, Rows, std::span<const Index>, float*, Index);
template void read(const Dense&, Rows, std::span<const Index>, double*, Index);

} // namespace meanmap
