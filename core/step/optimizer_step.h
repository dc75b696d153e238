// The part of an update that the host launches itself, also in a replay: it has the step's rate, and it is a
// few fused kernels.
#pragma once

#include "step/step_state.h"

namespace graft::core {

/// One network's gradients, summed over micro-batches and ranks.
struct Gradients {
  TrainedNetwork* trained;
  std::vector<Tensor> tensors;  ///< By weight; some may be undefined.
  /// By weight: 0 if no rank had a gradient for it. It is filled in anew for each step, and empty for one
  /// rank.
  std::shared_ptr<const std::vector<float>> used;
  /// It is also the test for overflow: gradients whose squares are not finite would ruin Adam's moments.
  Tensor norm;
};

/// Completes the all-reduce, in which the ranks also agree on the step's flags, and takes the gradients off
/// the weights. It throws StepAborted if the flags say so.
std::vector<Gradients> collect_gradients(StepState& state,
                                         const std::map<std::string, TrainedNetwork*>& networks);

/// Unscales, clips, updates and averages, unless the scalar `skip` is 1. `loss_scale` may be undefined.
void optimizer_step(StepState& state, const Gradients& gradients, const Tensor& loss_scale,
                    const Tensor& skip);

}  // namespace graft::core
