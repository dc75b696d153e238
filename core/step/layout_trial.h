// Whether a model still computes the same when its convolutions run in channels-last.
#pragma once

#include "step/step_state.h"

namespace graft::core {

/// Makes a trial of `step`, and logs why if the answer is no.
bool works_in_channels_last(StepState& state, const std::function<void()>& step);

}  // namespace graft::core
