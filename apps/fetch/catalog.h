// The catalogue of data sets and weights: catalog.yaml, with the file that GRAFT_CATALOG names merged over
// it.
#pragma once

#include <map>

#include "base/text.h"

namespace graft::core {

struct CatalogEntry {
  std::string about;
  /// SHA-256 by file name. For a ".gz" file it is that of the content, which survives recompression.
  std::map<std::string, std::string> files;
  std::vector<std::string> classes;
  std::string debian_package;
  fs::path debian_folder;         ///< Where that package puts the files.
  std::vector<std::string> urls;  ///< Of one of the files; or else the files' names are appended.
  std::string otherwise;          ///< Advice for when nothing works.
};

std::map<std::string, CatalogEntry> read_catalog();

}  // namespace graft::core
