// Validation and sampling. Neither changes anything that training depends on.
#pragma once

#include "distributed/group.h"
#include "report/means.h"
#include "train/experiment.h"

namespace graft::core {

/// How a long job reaches the outside. Each member may be empty.
struct Outlets {
  /// `part` tells apart the artefacts of different validation batches.
  std::function<void(const Artefact& artefact, const std::string& part)> artefact;
  /// It may throw Interrupted.
  std::function<void(int64_t done, int64_t total)> progress;
};

struct Validation {
  Values metrics;  ///< Under the names of metrics.jsonl.
  std::set<std::string> higher_is_better;
};

/// Each rank takes a part of data.val, and all get the result. If any is interrupted, all throw.
Validation validate(Experiment& experiment, const Group& group, int64_t step, int64_t workers,
                    const Outlets& outlets = {});

/// Runs the model's sample hook, with `sample.input` once for each file. A file that cannot be used
/// does not stop the others: it returns what was wrong with those.
std::vector<std::string> sample(Experiment& experiment, int64_t step, const Outlets& outlets);

/// Runs it on a batch that is its input and stands in for its draws.
void sample_given(Experiment& experiment, const Outlets& outlets, const Map& given, int64_t count);

}  // namespace graft::core
