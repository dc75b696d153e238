#include "cells.h"

#include <arrow/util/utf8.h>

#include <algorithm>

namespace tables {

std::optional<EmbeddedFile> EmbeddedFile::in(Cell cell) {
  const size_t end = cell.starts_with('\0') ? cell.find('\0', 1) : Cell::npos;
  if (end == Cell::npos) return std::nullopt;
  return EmbeddedFile{.name = cell.substr(1, end - 1), .bytes = cell.substr(end + 1)};
}

void EmbeddedFile::append_to(std::string& cell) const {
  cell.append(1, '\0').append(name.substr(0, name.find('\0'))).append(1, '\0').append(bytes);
}

Part part_named(std::string_view word) {
  const std::string name = folded(word);
  if (name.empty()) return Part::unstated;
  if (name == "train" || name == "training") return Part::train;
  if (name == "val" || name == "valid" || name == "validation" || name == "dev" || name == "eval")
    return Part::val;
  return name == "test" || name == "testing" ? Part::test : Part::unknown;
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view no_break_space = "\xC2\xA0";
  const auto is_space = [](char letter) { return letter == ' ' || (letter >= '\t' && letter <= '\r'); };
  while (!text.empty() && (is_space(text.front()) || text.starts_with(no_break_space)))
    text.remove_prefix(is_space(text.front()) ? 1 : no_break_space.size());
  while (!text.empty() && (is_space(text.back()) || text.ends_with(no_break_space)))
    text.remove_suffix(is_space(text.back()) ? 1 : no_break_space.size());
  return text;
}

std::string folded(std::string_view text) {
  std::string result(trimmed(text));
  for (char& letter : result) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
    if (letter == '_' || letter == '-') letter = ' ';
  }
  return result;
}

std::vector<std::string_view> pieces_of(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> pieces;
  while (!text.empty()) {
    const size_t end = std::min(text.find_first_of(separators), text.size());
    if (const std::string_view piece = trimmed(text.substr(0, end)); !piece.empty()) pieces.push_back(piece);
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return pieces;
}

std::string in_quotes(std::string_view text) {
  constexpr size_t longest = 80;
  return str('\'', text.substr(0, std::min(longest, text.find('\0'))), text.size() > longest ? "...'" : "'");
}

std::string listed(const std::vector<std::string>& names) {
  constexpr size_t most = 20;
  std::string text;
  for (size_t i = 0; i < std::min(names.size(), most); ++i)
    text += (i == 0 ? "" : ", ") + in_quotes(names[i]);
  return names.size() > most ? text + ", ..." : text;
}

void require_utf8(std::string_view text) {
  arrow::util::InitializeUTF8();
  if (!arrow::util::ValidateUTF8(text)) throw BadRow("its text is not in UTF-8; save the file as UTF-8");
}

std::optional<size_t> find_name(const std::vector<std::string>& names, std::string_view name) {
  if (const auto exact = std::ranges::find(names, name); exact != names.end())
    return static_cast<size_t>(exact - names.begin());
  const auto fits = [wanted = folded(name)](const std::string& other) { return folded(other) == wanted; };
  if (std::ranges::count_if(names, fits) != 1) return std::nullopt;
  return static_cast<size_t>(std::ranges::find_if(names, fits) - names.begin());
}

}  // namespace tables
