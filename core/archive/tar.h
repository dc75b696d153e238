// Finding the files in a tar archive, so that each can then be read on its own.
#pragma once

#include <functional>

#include "base/text.h"

namespace graft::core {

struct TarMember {
  std::string name;
  uint64_t offset = 0;  ///< Of its content in the archive.
  uint64_t size = 0;
};

/// Visits the regular files in order, without reading their content. A compressed archive, in which
/// nothing can be sought, and a truncated one are InputErrors that name it.
void scan_tar(const fs::path& path, const std::function<void(const TarMember&)>& visit);

}  // namespace graft::core
