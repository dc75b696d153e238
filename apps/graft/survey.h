// What `graft inspect` finds in a file, or in the data of a config.
#pragma once

#include "experiment/loaded_config.h"

namespace graft::core {

/// What graft reads from an image, a clip or a weights file. Null if it is none of them, but YAML.
Json inspect_file(const fs::path& path);

/// Reads all of a config's data. `picture` gets one augmented training batch.
Json inspect_config(const ConfigArguments& arguments, const fs::path& picture);

}  // namespace graft::core
