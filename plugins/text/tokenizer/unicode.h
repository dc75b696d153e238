// UTF-8, and Unicode's normal forms. All but valid_length() take valid UTF-8.
#pragma once

#include <utf8proc.h>

#include <string>
#include <string_view>

namespace graft::unicode {

/// How many of the first bytes are whole, valid characters.
size_t valid_length(std::string_view text);

/// Removes the first character, and returns it.
int32_t take_first(std::string_view& text);
int32_t last_of(std::string_view text);
void append(std::string& text, int32_t code);

/// Where the character begins that the byte at `place` belongs to. The end stays the end.
size_t character_start(std::string_view text, size_t place);
/// Where that character ends.
size_t character_end(std::string_view text, size_t place);

bool is_space(int32_t code);
bool is_mark(int32_t code);
/// How many bytes of white space the text begins or ends with.
size_t leading_space(std::string_view text);
size_t trailing_space(std::string_view text);

struct NormalForm {
  bool composed = false;       ///< NFC or NFKC
  bool compatibility = false;  ///< NFKC or NFKD
};
std::string normalize(std::string_view text, NormalForm form);

}  // namespace graft::unicode
