#pragma once

#include "meanmap/text.hpp"
#include "runtime/support.hpp"

namespace meanmap {

inline void check(const Texts& texts) {
  require(!texts.starts.empty() && texts.starts.front() == 0 &&
              std::ranges::is_sorted(texts.starts) &&
              texts.starts.back() == std::ssize(texts.symbols),
          "the starts of the texts do not fit their symbols");
  require((texts.symbols.size() + texts.starts.size()) >> 32U == 0,
          "the texts hold over four billion characters");
  // A symbol is a code point, or the number of a word.
  const std::size_t limit = std::max<std::size_t>(0x110000, texts.symbols.size());
  require(std::ranges::all_of(texts.symbols, [=](std::uint32_t symbol) { return symbol < limit; }),
          "a symbol is not a Unicode character");
}

} // namespace meanmap
