// The `path` of a source.
#pragma once

#include "config/config.h"

namespace graft::core {

/// Recipes name a usual place for their data, so this is the first error that many users meet.
inline void require_path(const Section& section, const fs::path& path) {
  std::error_code unreadable;  // Reading it will say why.
  if (fs::exists(path, unreadable) || unreadable) return;
  section.fail(
      "path", str("is ", path, ", which does not exist. Name the data with ", section.key("path"), "=PATH."));
}

}  // namespace graft::core
