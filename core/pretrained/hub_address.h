// Weights that are named hf://OWNER/NAME[@REVISION]. graft-fetch knows the hub and its cache, so that the
// host links no HTTP client.
#pragma once

#include "base/text.h"

namespace graft::core {

/// `path` itself, or for such an address the model's folder, which is fetched if need be. Within one process,
/// an address always gives the same commit.
fs::path local_weights(const fs::path& path);

}  // namespace graft::core
