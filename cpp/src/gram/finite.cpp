#include "meanmap/gram.hpp"
#include "runtime/job.hpp"

#include <bit>
#include <limits>

namespace meanmap {
namespace {

/// Adding one to an exponent of all ones carries into the sign. Unlike a test, that vectorises.
template <class T> bool finite(std::span<const T> values) {
  using Word = std::conditional_t<sizeof(T) == 8, std::uint64_t, std::uint32_t>;
  constexpr auto kExponent = std::bit_cast<Word>(std::numeric_limits<T>::infinity());
  constexpr auto kOne = std::bit_cast<Word>(std::numeric_limits<T>::min());
  Word carries = 0;
  for (const T& value : values) {
    carries |= (std::bit_cast<Word>(value) & kExponent) + kOne;
  }
  return carries <= kExponent;
}

} // namespace

template <class T> bool all_finite(std::span<const T> values, const Control& control) {
  constexpr Index kPiece = Index{1} << 15;
  const Index size = std::ssize(values);
  std::atomic<bool> all = true;
  Job(control).for_each(
      ceil_div(size, kPiece), 0.1 * real(size) * sizeof(T), [&](Index piece, int) {
        if (!finite(values.subspan(piece * kPiece, std::min(kPiece, size - piece * kPiece)))) {
          all = false;
        }
      });
  return all;
}

template bool all_finite(std::span<const float>, const Control&);
template bool all_finite(std::span<const double>, const Control&);

} // namespace meanmap
