// Validating, sampling and averaging in the course of a run. All ranks call these, and a stop signal makes
// them throw Interrupted.
#pragma once

#include "eval/inference.h"
#include "step/trained_network.h"
#include "train/run_context.h"

namespace graft::core {

struct Evaluation {
  std::optional<Validation> validation;
  double validation_seconds = 0;
};

/// Whether validation or sampling is due at `step`.
bool evaluation_is_due(const RunContext& context, int64_t step);

/// Validates and samples, as far as each is due, with the EMA weights in place. `on_validation` comes between
/// the two, since it may make this step the last.
Evaluation run_evaluation(RunContext& context, TrainedNetworks& networks, int64_t step,
                          const std::function<void(const Validation&)>& on_validation);

/// Averages these checkpoints into the model, writes the result, and compares its validation with `last`,
/// which is that of `step`.
void average_at_end(RunContext& context, int64_t step, const std::vector<int64_t>& steps, const Values& last);

}  // namespace graft::core
