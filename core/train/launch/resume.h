// Bringing an experiment to where a checkpoint left off.
#pragma once

#include "experiment/experiment.h"
#include "train/launch/launch.h"

namespace graft::core {

/// Goes to the checkpoint's revision. What the plan defers, and edits of the run's config.yaml that an
/// earlier change hides, become a change at the next step, so that they do take effect.
void replay_changes(Experiment& experiment, const Checkpoint& checkpoint, const LaunchPlan& plan);

/// Puts the checkpoint's weights in place, and returns how the config differs from the checkpoint's.
/// A difference that cannot take effect is refused by name.
Json resume_weights(const Experiment& experiment, const Checkpoint& checkpoint);

/// What a resume changes besides the config.
void warn_of_other_code(const Experiment& experiment, const Checkpoint& checkpoint);

}  // namespace graft::core
