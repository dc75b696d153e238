// Bringing a model from the hub into the hub's own cache.
#pragma once

#include "hub_cache.h"

namespace graft::core {

/// Fetches the files that graft reads, and returns their snapshot's folder. If the hub cannot tell what the
/// revision stands for, what is in the cache will do. With `verify`, files that are there already are checked
/// too. A failure is an InputError.
fs::path fetch_from_hub(const HubAddress& address, bool verify);

}  // namespace graft::core
