// Columns of text for a terminal.
#pragma once

#include <string>
#include <vector>

namespace graft::core {

/// A line for each row, with the columns aligned and control characters escaped.
std::string text_table(const std::vector<std::vector<std::string>>& rows);

/// UTF-8 text of at most `most` characters: a longer one has "..." in place of its middle.
std::string abridged(const std::string& text, size_t most);

}  // namespace graft::core
