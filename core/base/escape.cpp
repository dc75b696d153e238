#include "base/escape.h"

#include <boost/locale/utf.hpp>

#include <format>

namespace graft::core {
namespace {

constexpr char32_t stray = boost::locale::utf::illegal;
constexpr char32_t byte_base = 0xEF00;

struct Character {
  std::string_view bytes;
  char32_t code;  ///< `stray` for a byte that begins no valid UTF-8 sequence.
};

/// Removes the first character from `text`, which is not empty.
Character take_character(std::string_view& text) {
  const char* end = text.data();
  const char32_t code = boost::locale::utf::utf_traits<char>::decode(end, text.data() + text.size());
  const bool valid = code != stray && code != boost::locale::utf::incomplete;
  const Character character{text.substr(0, valid ? end - text.data() : 1), valid ? code : stray};
  text.remove_prefix(character.bytes.size());
  return character;
}

bool stands_for_byte(char32_t code) { return code >= byte_base + 0x80 && code <= byte_base + 0xFF; }

/// C0, C1, the line and paragraph separators, and what reverses the direction of writing.
bool is_control(char32_t code) {
  return code < 0x20 || (code >= 0x7F && code < 0xA0) || (code >= 0x2028 && code <= 0x202E) ||
         (code >= 0x2066 && code <= 0x2069);
}

std::string escape_controls(std::string_view text, bool keep_lines) {
  std::string shown;
  while (!text.empty()) {
    const auto [bytes, code] = take_character(text);
    if (code == stray) {
      shown += std::format("\\x{:02x}", static_cast<unsigned char>(bytes[0]));
    } else if (!is_control(code) || (keep_lines && (code == '\n' || code == '\t'))) {
      shown += bytes;
    } else {
      shown += code == '\n' ? "\\n" : std::format("\\u{:04x}", static_cast<unsigned>(code));
    }
  }
  return shown;
}

}  // namespace

std::string printable(std::string_view text) { return escape_controls(text, false); }

std::string printable_lines(std::string_view text) { return escape_controls(text, true); }

std::string escape_bytes(std::string_view text) {
  std::string escaped;
  while (!text.empty()) {
    const auto [bytes, code] = take_character(text);
    if (code != stray && !stands_for_byte(code)) {
      escaped += bytes;
      continue;
    }
    for (const char letter : bytes) {
      const auto byte = static_cast<unsigned char>(letter);
      escaped += {'\xEE', static_cast<char>(0xBC | (byte >> 6)), static_cast<char>(0x80 | (byte & 0x3F))};
    }
  }
  return escaped;
}

std::string unescape_bytes(std::string_view text) {
  std::string plain;
  while (!text.empty()) {
    const auto [bytes, code] = take_character(text);
    if (stands_for_byte(code)) {
      plain += static_cast<char>(code - byte_base);
    } else {
      plain += bytes;
    }
  }
  return plain;
}

}  // namespace graft::core
