// Runs the model's sample hook.
#pragma once

#include "eval/inference.h"

namespace graft::core {

/// Runs the model's sample hook, with `sample.input` once for each file. A file that cannot be used
/// does not stop the others: it returns what was wrong with those.
std::vector<std::string> sample(Experiment& experiment, int64_t step, const SampleSinks& sinks);

/// Runs the sample hook with `given` as its input, and in place of its random draws of the same names.
void sample_given(Experiment& experiment, const SampleSinks& sinks, const Map& given, int64_t count);

}  // namespace graft::core
