#include "text_table.h"

#include <algorithm>

#include "base/escape.h"

namespace graft::core {
namespace {

std::vector<size_t> character_starts(const std::string& text) {
  std::vector<size_t> starts;
  for (size_t i = 0; i < text.size(); ++i) {
    if ((static_cast<unsigned char>(text[i]) & 0xC0U) != 0x80U) starts.push_back(i);
  }
  return starts;
}

}  // namespace

std::string text_table(const std::vector<std::vector<std::string>>& rows) {
  const auto width = [](const std::string& cell) { return character_starts(printable(cell)).size(); };
  std::vector<size_t> widths;
  for (const std::vector<std::string>& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], width(row[i]));
  }
  std::string text;
  for (const std::vector<std::string>& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      text +=
          printable(row[i]) + (i + 1 < row.size() ? std::string(widths[i] - width(row[i]) + 2, ' ') : "\n");
    }
  }
  return text;
}

std::string abridged(const std::string& text, size_t most) {
  const std::vector<size_t> starts = character_starts(text);
  if (starts.size() <= most) return text;
  const size_t head = most / 3;
  return text.substr(0, starts[head]) + "..." + text.substr(starts[starts.size() - (most - head - 3)]);
}

}  // namespace graft::core
