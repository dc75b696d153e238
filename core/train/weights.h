// Which weights a command starts from.
#pragma once

#include "train/weight_fit.h"

namespace graft::core {

/// From a weights file, a model's folder, a checkpoint or a run. `averaged` is for the last two.
Weights open_weights(const fs::path& path, bool averaged = false);

/// Gives a built model the weights that a command should use: those of `weights` if it is not empty, else
/// the checkpoint's, else `init`; averaged by EMA where they have that, unless `plain`. It returns the
/// networks that are left without weights. Their tensors are emptied, so that they cannot be used by mistake.
std::set<std::string> load_trained(Experiment& experiment, const Origin& origin, const fs::path& weights,
                                   bool plain = false);

/// Applies `init` for a new run.
void load_initial_weights(Experiment& experiment);

/// What an export or an average of the experiment's weights carries with it.
std::string description_to_save(const Experiment& experiment);

}  // namespace graft::core
