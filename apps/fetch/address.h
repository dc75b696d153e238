// Which files of an entry an address in the catalogue stands for.
#pragma once

#include <map>
#include <string>

#include "catalog.h"

namespace graft::core {

/// As one part of a URL.
std::string url_escaped(const std::string& text);

/// The URL of each file that `address` provides: one if it names a file, and otherwise all.
std::map<std::string, std::string> urls_of_files(const std::string& address, const CatalogEntry& entry);

}  // namespace graft::core
