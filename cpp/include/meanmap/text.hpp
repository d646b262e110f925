// Texts as sparse rows whose dot products are the spectrum and bag-of-words kernels.
#pragma once

#include "meanmap/control.hpp"
#include "meanmap/sample.hpp"

namespace meanmap {

/// Text t is symbols[starts[t]], ..., symbols[starts[t + 1] - 1].
struct Texts {
  std::span<const std::uint32_t> symbols;
  std::span<const Index> starts;
};

/// Compressed sparse rows, one for each text. Rows of different calls cannot be compared.
struct Counts {
  std::vector<double> values;
  std::vector<Index> indices;
  std::vector<Index> offsets;
  Index cols = 0;
};

/// Rows whose dot product is Σ_s count(s in a) count(s in b), over the substrings s of the given
/// lengths. Substrings that always occur together share a column, as do those of only one text.
Counts count_substrings(const Texts& texts, Index shortest, Index longest, bool normalize,
                        const Control& control = {});

/// The same over words: the longest runs of symbols c for which in_word[c] is not zero.
Counts count_words(const Texts& texts, std::span<const std::uint8_t> in_word, bool normalize,
                   const Control& control = {});

} // namespace meanmap
