// How a run is doing, from its files alone.
#pragma once

#include "checkpoint/run_folder.h"

namespace graft::core {

/// The trainer's status.json, with the state put right if the trainer has died, and with the age of
/// its heartbeat and the last checkpoint added.
Json read_status(const RunFolder& run);

/// Whether a job, on this machine or another, is at work in the folder.
bool is_running(const RunFolder& run);

}  // namespace graft::core
