// Runs this program again: for each rank of `graft train --nproc N`, or for each run of `graft sweep`.
#pragma once

#include <functional>
#include <string>
#include <vector>

namespace graft::core {

/// The ranks that --nproc asks for; "" is 1.
int process_count(const std::string& nproc);

/// Runs this program again as `count` ranks and passes stop signals on to them. If one fails, the
/// others are ended, and they all die with the parent. Returns the exit status of the first cause.
int launch_ranks(int count, std::vector<std::string> arguments);

/// Whether launch_ranks() started this process.
bool is_launched_rank();

/// Runs this program again, calls `poll` while it waits, and passes on the signals that catch_signals() has
/// caught. If the parent dies, the child gets SIGTERM. Returns its exit status, or 128 + the signal that
/// ended it.
int run_again(std::vector<std::string> arguments, const std::function<void()>& poll);

}  // namespace graft::core
