// The caller's tensors, checked against the description of the model's data.
#pragma once

#include <graft/embed.h>

#include "experiment/calls.h"

namespace graft::core {

using Fields = std::span<const graft_field>;

/// Copies them into the batches of one training step.
std::vector<Batch> training_batches(Fields fields, Experiment& experiment);

/// What a prediction or a sampling works on.
struct ModelInput {
  NamedTensors tensors;  ///< On the run's device, and ready for the transforms on batches.
  int64_t rows = 0;
  at::Device origin = at::kCPU;  ///< A GPU, if a field was on one.
  /// For a message, should the model fail: how they differ from the data that it was built for; or "".
  std::string differences;
};

/// Without `takes_any_name`, a field that the data does not have is an InputError.
ModelInput model_input(Fields fields, Experiment& experiment, bool takes_any_name);

}  // namespace graft::core
