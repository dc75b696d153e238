// Runs the model's sample hook.
#pragma once

#include "eval/inference.h"

namespace graft::core {

/// Runs the model's sample hook, with `sample.input` once for each file. A file that cannot be used
/// does not stop the others: it returns what was wrong with those.
std::vector<std::string> sample(Experiment& experiment, int64_t step, const SampleSinks& sinks);

/// Runs it on a batch that is its input and stands in for its draws.
void sample_given(Experiment& experiment, const SampleSinks& sinks, const Map& given, int64_t count);

}  // namespace graft::core
