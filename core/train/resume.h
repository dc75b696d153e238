// Bringing an experiment to where a checkpoint left off.
#pragma once

#include "train/experiment.h"

namespace graft::core {

/// The changes that `graft set` has made, of those in a config's `changes`, which may be null.
std::vector<Change> accepted_among(const Node* list);

/// Goes to the checkpoint's revision. Where the config has been edited in a key that an earlier
/// change hides, the edit becomes a change at the next step, so that it does take effect.
void catch_up(Experiment& experiment, const Checkpoint& checkpoint);

/// Puts the checkpoint's weights in place, and returns how the config differs from the checkpoint's.
/// A difference that cannot take effect is refused by name.
Json resume_weights(const Experiment& experiment, const Checkpoint& checkpoint);

/// What a resume changes besides the config.
void warn_of_drift(const Experiment& experiment, const Checkpoint& checkpoint);

}  // namespace graft::core
