// Runs forward and backward without an optimizer step or collectives, then restores the buffers.
#pragma once

#include "step/micro_batch.h"

namespace graft::core {

/// One phase on one micro-batch, with all terms that have a weight, whether or not they have started.
struct PhaseOutcome {
  const Phase* phase;
  std::vector<TermValue> terms;
  Tensor total;  ///< What the model's loss hook makes of them.
};

/// Runs the forward passes, and calls `visit` for each phase that has terms.
void dry_run(const Experiment& experiment, TrainedNetworks& networks, const Batch& batch, int64_t step,
             const std::function<void(const PhaseOutcome&)>& visit);

/// A phase's trained parameters, each with the gradient of `loss`, which is undefined where it has none.
std::vector<std::pair<Variable, Tensor>> phase_gradients(const Experiment& experiment, const Phase& phase,
                                                         const Tensor& loss);

/// A dry run with backward passes. Returns the name of the first loss or gradient that is not finite, or "".
std::string find_non_finite(const Experiment& experiment, TrainedNetworks& networks, const Batch& batch,
                            int64_t step);

}  // namespace graft::core
