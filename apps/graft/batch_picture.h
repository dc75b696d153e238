// The picture that `graft inspect` draws of a training batch.
#pragma once

#include "experiment/experiment.h"

namespace graft::core {

/// A grid of samples as the model gets them, after all transforms: their pictures, each with its masks and
/// further views beside it, or else their mel spectrograms. Empty if the data has neither.
std::optional<Image> draw_training_batch(Experiment& experiment);

}  // namespace graft::core
