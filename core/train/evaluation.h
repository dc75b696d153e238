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

/// Validates and samples, as far as each is due, with the EMA weights in place.
Evaluation run_evaluation(RunContext& context, TrainedNetworks& networks, int64_t step);

/// Averages these checkpoints into the model, writes the result, and compares its validation with `last`.
void average_at_end(RunContext& context, const std::vector<int64_t>& steps, const Values& last);

}  // namespace graft::core
