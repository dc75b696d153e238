// The lines with which a training command begins.
#pragma once

#include "experiment/experiment.h"

namespace graft::core {

/// `changed_keys` are the differences() of the config from the resumed checkpoint's.
void log_summary(const RunFolder& run, Experiment& experiment, const Json& changed_keys);

}  // namespace graft::core
