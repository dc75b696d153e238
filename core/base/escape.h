// Names are any bytes. These make them safe to show, and to store in formats that must be UTF-8.
#pragma once

#include <string>
#include <string_view>

namespace graft::core {

/// One line that a terminal only displays. Control characters are written as JSON writes them, and bytes
/// that are not UTF-8 as \xe4.
std::string printable(std::string_view text);

/// The same, but line feeds and tabs stay.
std::string printable_lines(std::string_view text);

/// Valid UTF-8, in which each stray byte 0x80 to 0xFF is the private character U+EF80 to U+EFFF.
std::string escape_bytes(std::string_view text);

/// The exact inverse.
std::string unescape_bytes(std::string_view text);

}  // namespace graft::core
