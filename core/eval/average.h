// Averaging the checkpoints of one run.
#pragma once

#include "experiment/experiment.h"

namespace graft::core {

/// Averages the steps into the experiment's model, which is built, computes its BatchNorm
/// statistics anew, and writes the result with a record of its sources.
void write_average(Experiment& experiment, const CheckpointStore& store, std::vector<int64_t> steps,
                   const fs::path& out);

}  // namespace graft::core
