// JSON Lines: an object on each line, whose members are the columns.
#include <graft/cpp/cache.hpp>
#include <nlohmann/json.hpp>

#include "reading.h"

namespace tables {
namespace {

using nlohmann::json;

void append_value(const json& value, std::string& cell) {
  if (value.is_structured()) throw BadRow("it has an object, or a list of lists, where a value is needed");
  if (!value.is_null()) cell += value.is_string() ? value.get_ref<const std::string&>() : value.dump();
}

void set_cell(const json& value, std::string& cell) {
  cell.clear();
  if (!value.is_array()) {
    append_value(value, cell);
    return;
  }
  for (const json& item : value) append_value(item, cell += item_mark);
  if (value.empty()) cell = item_mark;
}

std::vector<std::string> names_in(const json& object) {
  std::vector<std::string> names;
  for (const auto& member : object.items()) names.push_back(member.key());
  return names;
}

/// Null if the row lacks it.
const json& member_of(const json& row, const std::string& name) {
  static const json absent;
  if (const auto exact = row.find(name); exact != row.end()) return *exact;
  const std::vector<std::string> names = names_in(row);
  const std::optional<size_t> place = find_name(names, name);
  return place ? row[names[*place]] : absent;
}

}  // namespace

void read_jsonl(const fs::path& file, RowSink& sink) {
  std::ifstream in(file, std::ios::binary);
  if (!in) throw InputError("cannot open ", file.string(), ": ", graft::OpenFile::reason());
  sink.begin_file(file, "line");
  std::vector<std::optional<size_t>> places;
  std::vector<std::string> cells(sink.columns().size());
  std::string text;
  for (int64_t line = 1; std::getline(in, text); ++line) {
    if (trimmed(text).empty()) continue;
    const json row = json::parse(text, nullptr, /*allow_exceptions=*/false);
    if (!row.is_object()) {
      sink.reject(line, "it is not one whole JSON object in UTF-8, without NaN or comments", Part::unstated);
      continue;
    }
    if (places.empty()) places = match_columns(sink, names_in(row), str(file.string(), ", line ", line));
    try {
      for (size_t i = 0; i < cells.size(); ++i) {
        const std::string& name = sink.columns()[i].name;
        set_cell(places[i] || row.contains(name) ? member_of(row, name) : json(), cells[i]);
      }
    } catch (const BadRow& error) {
      sink.reject(line, error.what(), Part::unstated);
      continue;
    }
    sink.add(line, std::vector<Cell>(cells.begin(), cells.end()), Part::unstated);
  }
  if (in.bad()) throw InputError("cannot read ", file.string(), ": ", graft::OpenFile::reason());
}

}  // namespace tables
