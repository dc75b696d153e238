// One rank's part in `graft train`, from its arguments to its outcome.
#pragma once

#include "base/progress.h"
#include "distributed/ranks.h"
#include "experiment/loaded_config.h"

namespace graft::core {

struct TrainArguments : ConfigArguments {
  fs::path run_dir;
  std::string resume;  ///< "", "auto", "latest", "best", a step or a path.
  bool archive = false;
  bool profile = false;
  std::vector<std::string> command_line;  ///< For run.json.
  /// The program and the flags that the advice on how to resume should have, as typed in a shell.
  std::string program = "graft";
  std::string launch_flags;
  ProgressDisplay* progress = nullptr;
};

/// Returns the signal that stopped the run, or 0 if it finished or train.max_time was up.
int run_training(const TrainArguments& arguments, const Ranks& ranks = {});

/// Throws what a new run would, as far as that shows without opening its data and building its model.
void check_training_config(const LoadedConfig& loaded);

/// How long the ranks wait for one another at the start, in seconds. It reads no more of the config than that
/// takes.
double rendezvous_timeout(const TrainArguments& arguments);

}  // namespace graft::core
