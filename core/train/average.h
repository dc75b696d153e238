// Averaging the checkpoints of one run.
#pragma once

#include "train/experiment.h"

namespace graft::core {

/// The mean of each floating-point tensor, summed in float64 and rounded once. Other tensors, and
/// the state of losses, come from the last checkpoint.
Arrays average_checkpoints(const std::vector<Checkpoint>& checkpoints);

/// Averages the steps into the experiment's model, which is built, computes its BatchNorm
/// statistics anew, and writes the result with a record of its sources.
void write_average(Experiment& experiment, const CheckpointStore& store, std::vector<int64_t> steps,
                   const fs::path& out);

}  // namespace graft::core
