// Runs the model on the validation data.
#pragma once

#include "base/means.h"
#include "distributed/group.h"
#include "eval/inference.h"

namespace graft::core {

struct Validation {
  Values metrics;  ///< Under the names of metrics.jsonl.
  std::set<std::string> higher_is_better;
};

/// Each rank takes a part of data.val, and all get the result. If any is interrupted, all throw.
Validation validate(Experiment& experiment, const Group& group, int64_t step, const SampleSinks& sinks = {});

}  // namespace graft::core
