// The user's folder of installed plugins, in which each version of a library has a file of its own.
#pragma once

#include "base/text.h"

namespace graft::core {

/// Copies a plugin into the user's folder, without running any of its code.
void install_plugin(const fs::path& file);

/// Removes every installed version of the library "name", or those that "name@1.2" pins.
void remove_plugin(const std::string& wanted);

}  // namespace graft::core
