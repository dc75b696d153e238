// How the files of a run's data have changed since a checkpoint.
#pragma once

#include <set>

#include "tensor/array.h"

namespace graft::core {

struct FileChanges {
  std::string summary;  ///< "" if nothing has.
  bool grown = false;   ///< Whether a data set that the config has not replaced has new files.
  std::string danger;   ///< Why files may have changed their class or side; "" if they have not.
};

/// Compares two sets of fingerprints, by "train" and "val". `replaced` are the data sets for which the user
/// has named other data, whose files may differ in any way, so long as none crosses over.
FileChanges compare_files(const Arrays& before, const Arrays& now, const std::set<std::string>& replaced);

}  // namespace graft::core
