// How a run was started and resumed, and with which plugins: in its run.json, and in the log.
#pragma once

#include "experiment/experiment.h"

namespace graft::core {

/// Writes run.json and config.yaml. `changed_keys` are the differences() of the config from the resumed
/// checkpoint's.
void write_run_record(const RunFolder& run, const Experiment& experiment,
                      const std::vector<std::string>& command_line, const LaunchRecord& launch,
                      const Json& changed_keys);

/// After a change of losses. A failure is only a warning, since it is config.yaml that a resume reads.
void update_recorded_plugins(const RunFolder& run, const Experiment& experiment);

/// `changed_keys` are the differences() of the config from the resumed checkpoint's.
void log_summary(const RunFolder& run, Experiment& experiment, const Json& changed_keys);

}  // namespace graft::core
