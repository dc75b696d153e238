// Listing a tree of files.
#pragma once

#include <algorithm>
#include <set>

#include "cells.h"

namespace tables {

/// The relative names of the files that are not hidden, sorted. Links are followed, to each folder once.
inline std::vector<std::string> files_below(const fs::path& folder) {
  std::vector<std::string> names;
  try {
    std::set<fs::path> entered{fs::canonical(folder)};
    const size_t prefix = (folder / "").native().size();
    for (fs::recursive_directory_iterator entry(folder, fs::directory_options::follow_directory_symlink), end;
         entry != end; ++entry) {
      const std::string name = entry->path().filename();
      const bool is_hidden = name.starts_with('.') || name == "__MACOSX";
      if (std::error_code broken_link; !entry->is_directory(broken_link)) {
        if (!is_hidden) names.push_back(entry->path().native().substr(prefix));
      } else if (is_hidden || !entered.insert(fs::canonical(entry->path())).second) {
        entry.disable_recursion_pending();
      }
    }
  } catch (const fs::filesystem_error& error) {
    throw InputError("cannot read the folder ",
                     error.path1().empty() ? folder.string() : error.path1().string(), ": ",
                     error.code().message());
  }
  std::ranges::sort(names);
  return names;
}

}  // namespace tables
