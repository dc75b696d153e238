// Restores an experiment from a checkpoint.
#pragma once

#include "experiment/experiment.h"
#include "train/launch/launch.h"

namespace graft::core {

/// Turns edits that an earlier change would hide into a change at the next step, so that they do take effect:
/// those that the plan defers, and those made by hand in the run's config.yaml.
void schedule_hidden_edits(Experiment& experiment, const Checkpoint& checkpoint, const LaunchPlan& plan);

/// Puts the checkpoint's weights in place, and returns how the config differs from the checkpoint's.
/// A difference that cannot take effect is refused by name.
Json resume_weights(const Experiment& experiment, const Checkpoint& checkpoint);

/// Warns if a plugin, or a frozen model, is another than the checkpoint's.
void warn_of_other_builds(const Experiment& experiment, const Checkpoint& checkpoint);

}  // namespace graft::core
