// Whether the data is prepared as it was for the weights.
#pragma once

#include "experiment/experiment.h"

namespace graft::core {

/// Refuses to use the weights on data that is scaled, or sampled, otherwise than theirs was. A model that
/// goes on to train can adapt, and gets a warning.
void check_transforms(Experiment& experiment);

}  // namespace graft::core
