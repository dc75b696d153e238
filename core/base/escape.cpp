#include "base/escape.h"

#include <array>
#include <bit>
#include <format>

namespace graft::core {
namespace {

constexpr char32_t stray = 0xFFFFFFFF;
constexpr char32_t byte_base = 0xEF00;

struct Character {
  std::string_view bytes;
  char32_t code;  ///< `stray` for a byte that begins no valid UTF-8 sequence.
};

/// Removes the first character from `text`, which is not empty.
Character take_character(std::string_view& text) {
  const auto take = [&](size_t size, char32_t code) {
    const Character character{text.substr(0, size), code};
    text.remove_prefix(size);
    return character;
  };
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return take(1, lead);
  const auto size = static_cast<size_t>(std::countl_one(lead));
  if (size < 2 || size > 4 || size > text.size()) return take(1, stray);
  char32_t code = lead & (0x7FU >> size);
  for (const char letter : text.substr(1, size - 1)) {
    const auto byte = static_cast<unsigned char>(letter);
    if (byte >> 6 != 2) return take(1, stray);
    code = (code << 6) | (byte & 0x3FU);
  }
  constexpr std::array<char32_t, 3> least{0x80, 0x800, 0x10000};
  const bool valid = code >= least.at(size - 2) && code <= 0x10FFFF && (code < 0xD800 || code > 0xDFFF);
  return valid ? take(size, code) : take(1, stray);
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
