// What the parts of the training loop share.
#pragma once

#include "checkpoint/requests.h"
#include "distributed/group.h"
#include "experiment/experiment.h"
#include "report/reporter.h"
#include "runtime/signals.h"

namespace graft::core {

struct RunContext {
  /// Whether something that happens `every` so often is due: at the multiples, and after the last step.
  bool is_due(int64_t step, const Length& every) const {
    const int64_t steps = experiment.timeline.steps(every);
    return core::is_due(step, steps) || (steps > 0 && is_last(step));
  }

  bool is_last(int64_t step) const { return step == experiment.timeline.total_steps || ends_early; }

  /// In steps; 0 if the run does not validate.
  int64_t validation_interval() const {
    return experiment.data.has_val() ? experiment.timeline.steps(experiment.settings().eval_every) : 0;
  }

  /// Makes the entries of log.reporters that are in effect the ones that report, after `step`.
  void update_reporters(int64_t step) {
    const ActiveSettings& active = experiment.active;
    std::vector<ReporterSetup> setups;
    for (const std::string& key : active.reporters) {
      const Component& component = active.components.at(key);
      Json options = active.in_effect["log"]["reporters"][setups.size()];
      options.erase("use");
      setups.push_back({component.name, component.library->copy, options});
    }
    reporter.use_plugins(std::move(setups), active.in_effect, step);
  }

  /// Throws if the run folder is no longer where it was.
  void check_folder() const {
    if (watch ? watch->has_moved() : !fs::exists(folder.path))
      throw Error("the run folder ", folder.path, " was moved or removed while the job ran");
  }

  /// The signal that asks this rank to stop, or 0. `graft stop` counts as a SIGTERM to rank 0.
  int pending_stop() const {
    if (stop_listener && stop_listener->is_asked()) request_stop();
    return stop_signal();
  }

  Experiment& experiment;
  const Group& group;
  RunFolder folder;
  Reporter reporter{folder};
  std::optional<FolderWatch> watch;           ///< On rank 0, once the loop has begun.
  std::optional<StopListener> stop_listener;  ///< Likewise.
  bool ends_early = false;  ///< Whether train.early_stop makes the step that is done the last.
};

}  // namespace graft::core
