// Words become numbers, which are then counted as substrings of length one.
#include "text/check.hpp"

#include <string_view>
#include <unordered_map>

namespace meanmap {

Counts count_words(const Texts& texts, std::span<const std::uint8_t> in_word, bool normalize,
                   const Control& control) {
  check(texts);
  const auto is_letter = [&](std::uint32_t symbol) {
    return symbol < in_word.size() && in_word[symbol] != 0;
  };
  std::unordered_map<std::string_view, std::uint32_t> numbers;
  std::vector<std::uint32_t> words;
  std::vector<Index> starts{0};
  for (std::size_t t = 0; t + 1 < texts.starts.size(); ++t) {
    const std::uint32_t* const end = texts.symbols.data() + texts.starts[t + 1];
    const std::uint32_t* first =
        std::find_if(texts.symbols.data() + texts.starts[t], end, is_letter);
    while (first != end) {
      const std::uint32_t* last = std::find_if_not(first, end, is_letter);
      const std::string_view bytes(reinterpret_cast<const char*>(first),
                                   (last - first) * sizeof *first);
      words.push_back(numbers.try_emplace(bytes, numbers.size()).first->second);
      first = std::find_if(last, end, is_letter);
    }
    starts.push_back(std::ssize(words));
  }
  return count_substrings({words, starts}, 1, 1, normalize, control);
}

} // namespace meanmap
