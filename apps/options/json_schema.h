// The config as a JSON Schema (draft 7), for editors.
#pragma once

#include "plugin/registry.h"

namespace graft::core {

/// It has the keys of the host and of every usable plugin in `registry`, and requires none of them, since a
/// file may extend another.
Json config_schema(Registry& registry);

}  // namespace graft::core
