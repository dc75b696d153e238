// The user's own plugin folder, where each version of a library has a file of its own.
#pragma once

#include "base/text.h"

namespace graft::core {

fs::path user_plugin_folder();

/// Copies a plugin there, without running any of its code.
void install_plugin(const fs::path& file);

/// Removes every installed version of the library "name", or those that "name@1.2" pins.
void remove_plugin(const std::string& wanted);

}  // namespace graft::core
