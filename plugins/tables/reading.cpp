#include "reading.h"

#include <algorithm>

namespace tables {

std::vector<std::optional<size_t>> match_columns(RowSink& sink, const std::vector<std::string>& names,
                                                 const std::string& place) {
  std::vector<std::optional<size_t>> places;
  for (const Column& column : sink.columns()) {
    const std::optional<size_t> found = find_name(names, column.name);
    if (found && std::ranges::count(names, names[*found]) > 1) {
      throw InputError(place, ": there are several columns ", in_quotes(column.name),
                       "; rename all but one.");
    }
    if (!found && column.required) {
      throw InputError(place, ": there is no column ", in_quotes(column.name), ", which ", column.key,
                       " names. The columns are ", listed(names), '.');
    }
    if (!found) sink.lacks(places.size());
    places.push_back(found);
  }
  return places;
}

}  // namespace tables
