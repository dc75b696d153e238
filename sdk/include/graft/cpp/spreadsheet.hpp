// Users' text in tables that a spreadsheet may open.
#pragma once

#include <string>
#include <string_view>

namespace graft {

/// A cell of a table with this `separator`. It is quoted as RFC 4180 has it, and so that a spreadsheet finds
/// no formula, whichever separator it expects. A whole number such as -1 stays as it is.
inline std::string spreadsheet_cell(const std::string& content, char separator = ',') {
  const auto is_among = [](std::string_view letters, char letter) {
    return letters.find(letter) != std::string::npos;
  };
  if (content.size() > 1 && is_among("+-", content[0]) &&
      content.find_first_not_of("0123456789", 1) == std::string::npos)
    return content;
  std::string text;
  for (bool may_start_cell = true; const char letter : content) {
    if (may_start_cell && is_among("=+-@", letter)) text += '\'';
    text.append(letter == '"' ? 2 : 1, letter);
    may_start_cell =
        (letter != separator && is_among(",;\t\r\n", letter)) || (may_start_cell && is_among(" \"", letter));
  }
  return text.find_first_of(",;\"\t\r\n") == std::string::npos ? text : '"' + text + '"';
}

}  // namespace graft
