// The runs below a folder, side by side.
#pragma once

#include "checkpoint/run_folder.h"

namespace graft::core {

/// The folder itself if it is a run, and else the runs down to three levels below it, by name.
std::vector<RunFolder> find_runs(const fs::path& folder);

/// What `graft runs` prints.
std::string runs_table(const fs::path& folder);

}  // namespace graft::core
