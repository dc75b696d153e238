// One rank's part in `graft train`, from its arguments to its outcome.
#pragma once

#include "base/progress.h"
#include "distributed/ranks.h"
#include "train/launch/launch.h"
#include "train/trainer.h"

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
  /// A program takes the steps. It may bring the batches, and may change its working directory.
  bool is_stepped = false;
};

class RunLog;
class RunSelection;
struct RunChoice;

class Job {
 public:
  Job(const TrainArguments& arguments, const Ranks& ranks);
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  ~Job();

  /// All of it, as run_training().
  int run(RunLog& run_log);

  /// Checks everything that can be, on all ranks, and leaves the run folder untouched.
  void prepare();
  /// Then makes the folder this run's. Returns where superseded checkpoints went, if any did.
  fs::path commit(RunLog& run_log);
  Experiment& experiment() { return *experiment_; }
  Trainer& trainer() { return *trainer_; }
  void log_outcome(const TrainOutcome& outcome) const;

 private:
  RunChoice select_run();
  void prepare_experiment(const RunChoice& choice);
  /// A saved train.threads was chosen for the cores that the run had then. With fewer cores, it is lowered to
  /// their number.
  void fit_threads_to_cores();
  /// Rank 0's part of commit().
  fs::path commit_folder();
  void log_best(const Ranking& ranking, int64_t last_step) const;

  Stopwatch since_start_;
  const TrainArguments* arguments_;
  Ranks ranks_;
  LaunchCommand command_;
  Group group_;
  std::unique_ptr<Experiment> experiment_;
  std::unique_ptr<RunSelection> selection_;  ///< On rank 0. It holds the folder's lock.
  RunFolder folder_;
  std::optional<Checkpoint> checkpoint_;
  LaunchRecord launch_;
  Json changed_keys_ = Json::object();
  std::unique_ptr<Trainer> trainer_;
};

/// Returns the signal that stopped the run, or 0 if it finished or train.max_time was up.
int run_training(const TrainArguments& arguments, const Ranks& ranks = {});

/// Throws what a new run would, as far as that shows without opening its data and building its model.
void check_training_config(const LoadedConfig& loaded);

/// How long the ranks wait for one another at the start, in seconds. It reads no more of the config than that
/// takes.
double rendezvous_timeout(const TrainArguments& arguments);

}  // namespace graft::core
