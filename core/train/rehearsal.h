// A training step that leaves no trace: no update, no word with other ranks, and the buffers put back.
#pragma once

#include "train/micro_batch.h"

namespace graft::core {

/// One phase on one micro-batch, with all terms that have a weight, whether or not they have started.
struct PhaseOutcome {
  const Phase* phase;
  std::vector<TermValue> terms;
  Tensor total;  ///< What the model's loss hook makes of them.
};

/// Shows `visit` each phase that has terms.
void rehearse(const Experiment& experiment, const Batch& batch, int64_t step,
              const std::function<void(const PhaseOutcome&)>& visit);

/// A phase's trained parameters, each with the gradient of `loss`, which is undefined where it has none.
std::vector<std::pair<Variable, Tensor>> phase_gradients(const Experiment& experiment, const Phase& phase,
                                                         const Tensor& loss);

/// Rehearses with a backward pass. Returns what was not finite, or "".
std::string try_step(const Experiment& experiment, const Batch& batch, int64_t step);

}  // namespace graft::core
