// Zip files, as plugins read and write them.
#pragma once

#include "abi/map.h"

namespace graft::core {

/// What `zip_open` gives a plugin.
Map open_zip(const fs::path& path);

/// Writes uint8 vectors as the members of a zip file, atomically.
void write_zip(const fs::path& path, const Arrays& members);

}  // namespace graft::core
