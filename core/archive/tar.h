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

/// Visits the regular files in order, without reading their content. An archive that is compressed or
/// truncated is an InputError that names it.
void scan_tar(const fs::path& path, const std::function<void(const TarMember&)>& visit);

/// Whether it begins as a file of gzip, bzip2, xz, zstd or lz4 does.
bool is_compressed(const fs::path& path);

/// Writes the content of such a file to `plain`, which appears whole or not at all.
void decompress(const fs::path& path, const fs::path& plain);

}  // namespace graft::core
