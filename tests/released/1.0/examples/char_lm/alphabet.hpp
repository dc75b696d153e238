// Characters and their tokens, for both the source and the model.
#pragma once

#include <graft/graft.hpp>

#include <bit>
#include <map>

namespace char_lm {

using namespace graft;

/// The bytes that the first character of `text` takes, or 0 if that is NUL or not UTF-8.
inline size_t first_length(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text.front());
  if (lead < 0x80) return lead == 0 ? 0 : 1;
  const auto length = static_cast<size_t>(std::countl_one(lead));
  if (length < 2 || length > 4 || length > text.size()) return 0;
  uint32_t code = lead & (0x7FU >> length);
  for (const char byte : text.substr(1, length - 1)) {
    if ((byte & 0xC0) != 0x80) return 0;
    code = (code << 6) | (byte & 0x3F);
  }
  constexpr std::array least{0x80U, 0x800U, 0x10000U};  // That needs 2, 3 and 4 bytes.
  const bool surrogate = code >= 0xD800 && code <= 0xDFFF;
  return code >= least[length - 2] && code <= 0x10FFFF && !surrogate ? length : 0;
}

/// Splits text into its code points. `origin` is for the error.
inline std::vector<std::string> characters(std::string_view text, const std::string& origin) {
  std::vector<std::string> found;
  while (!text.empty()) {
    const size_t length = first_length(text);
    if (length == 0) throw InputError(origin, " is not UTF-8 text; iconv converts other encodings.");
    found.emplace_back(text.substr(0, length));
    text.remove_prefix(length);
  }
  return found;
}

/// Numbers characters in the order in which they are added.
class Alphabet {
 public:
  static constexpr int64_t line_break = 0;  ///< It both begins and ends a line.
  static constexpr int64_t unknown = 1;     ///< For a character that the training text lacks.

  explicit Alphabet(const std::vector<std::string>& letters = {"\n", "\uFFFD"}) {
    for (const std::string& letter : letters) add(letter);
  }

  void add(const std::string& letter) {
    if (tokens_.try_emplace(letter, size()).second) letters_.push_back(letter);
  }
  int64_t token(const std::string& letter) const {
    const auto found = tokens_.find(letter);
    return found == tokens_.end() ? unknown : found->second;
  }
  const std::vector<std::string>& letters() const { return letters_; }
  int64_t size() const { return std::ssize(letters_); }

 private:
  std::vector<std::string> letters_;
  std::map<std::string, int64_t> tokens_;
};

}  // namespace char_lm
