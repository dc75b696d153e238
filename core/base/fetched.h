// Where graft-fetch leaves an entry of the catalogue, and the host finds it.
#pragma once

#include "base/system.h"

namespace graft::core {

inline fs::path fetched_folder(const std::string& entry) { return cache_folder() / "data" / entry; }

/// This file exists once all of the entry's files have passed their checks.
inline fs::path fetched_mark(const std::string& entry) { return fetched_folder(entry) / ".verified"; }

}  // namespace graft::core
