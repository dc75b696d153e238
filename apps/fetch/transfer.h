// Files from Debian packages, and checksums. Each throws an Error that says why it failed.
#pragma once

#include <set>

#include "base/text.h"

namespace graft::core {

/// Runs `apt-get download` in `folder`, and unpacks the files of these names there. It needs no root.
void unpack_debian_package(const std::string& package, const std::set<std::string>& names,
                           const fs::path& folder);

/// The SHA-256 of the file's content, decompressed first if its name ends in ".gz".
std::string sha256_of(const fs::path& path);

/// The SHA-1 by which Git knows the file's content.
std::string git_hash_of(const fs::path& path);

}  // namespace graft::core
