// Where the running program is.
#pragma once

#include "base/system.h"

namespace graft::core {

inline fs::path own_program() { return fs::read_symlink("/proc/self/exe"); }

/// Tells the host where its plugins and shared files are: one folder up from the program's.
inline void locate_installation() { set_install_prefix(own_program().parent_path().parent_path()); }

}  // namespace graft::core
