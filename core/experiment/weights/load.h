// Which weights a command starts from, and the options and preprocessing that come with them.
#pragma once

#include "experiment/experiment.h"
#include "experiment/loaded_config.h"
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

/// Adds the description of the weights, and the model's options that it settles and the config leaves open.
/// One that the config contradicts is an InputError. The weights are `weights_path`, or if that is empty the
/// checkpoint, or else those of `init`.
LoadedConfig with_imported_options(LoadedConfig loaded);

/// Refuses to use the weights on data that is scaled, or sampled, otherwise than theirs was. A model that
/// goes on to train can adapt, and gets a warning.
void check_transforms(Experiment& experiment);

}  // namespace graft::core
