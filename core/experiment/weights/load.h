// Which weights a command starts from.
#pragma once

#include "experiment/weights/fit.h"

namespace graft::core {

/// From a weights file, a model's folder, a checkpoint or a run. `averaged` is for the last two.
Weights open_weights(const fs::path& path, bool averaged = false);

/// Loads the weights for inference: those of the command line, else the checkpoint's, else `init`; their EMA
/// if they have one, unless `no_ema`. Returns the networks that are left without weights. Their tensors are
/// emptied, so that they cannot be used by mistake.
std::set<std::string> load_trained(Experiment& experiment, bool no_ema);

/// Applies `init` for a new run.
void load_initial_weights(Experiment& experiment);

/// What an export or an average of the experiment's weights carries with it.
std::string description_to_save(const Experiment& experiment);

}  // namespace graft::core
