// What comes with weights, put into a config. Tensors do not show how many heads a model has, which class a
// row is for, or how pictures were scaled.
#pragma once

#include "train/experiment.h"

namespace graft::core {

/// Of a weights file, a model's folder, a checkpoint or a run.
WeightsDescription describe_weights(const fs::path& path);

/// Adds the description of the weights to the origin, and the model's options that it settles and the config
/// leaves open. One that the config contradicts is an InputError. The weights are `weights`, or if that is
/// empty the origin's checkpoint, or else those of `init`. `trains` is whether the command goes on to train.
Origin with_imported_options(Origin origin, const fs::path& weights, bool trains);

/// Refuses to use the weights on data that is scaled, or sampled, otherwise than theirs was. A model that
/// goes on to train can adapt, and gets a warning.
void check_transforms(Experiment& experiment);

}  // namespace graft::core
