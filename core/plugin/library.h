// Loading a plugin's file.
#pragma once

#include <graft/graft.h>

#include "plugin/manifest.h"

namespace graft::core {

/// A loaded plugin. It stays mapped until the process ends, because autograd nodes, functions and
/// thread-local objects can outlive every instance.
struct Library {
  fs::path path;
  std::string hash;
  Manifest manifest;
  graft_plugin plugin;
  fs::path copy;  ///< The private copy, as any process of this user can open it while this one lives.
};

/// Loads a private copy of the file, so that replacing or overwriting it later does no harm, and a
/// rebuilt file is a new library. Equal content is loaded once.
const Library& load_library(const fs::path& path);

/// Why this host cannot load such a plugin, or "" if it can.
std::string incompatibility(const Manifest& manifest);

/// The version of LibTorch that the host was built with.
std::string libtorch_version();

}  // namespace graft::core
