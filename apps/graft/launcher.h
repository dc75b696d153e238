// `graft train --nproc N`: one process for each rank on this machine, and a parent that watches them.
#pragma once

#include <string>
#include <vector>

namespace graft::core {

/// Runs this program again as `count` ranks and passes stop signals on to them. If one fails, the
/// others are ended, and they all die with the parent. Returns the exit status of the first cause.
int launch_ranks(int count, std::vector<std::string> arguments);

/// Whether launch_ranks() started this process.
bool is_launched_rank();

}  // namespace graft::core
