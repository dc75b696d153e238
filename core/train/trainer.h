// The training loop. Trainer::loop() is the place to start reading.
#pragma once

#include "eval/inference.h"
#include "train/live_changes.h"

namespace graft::core {

struct TrainOutcome {
  bool finished = false;
  int signal = 0;  ///< If it is 0 and the run is not finished, train.max_time is up.
  int64_t step = 0;
  std::vector<fs::path> samples;
  std::string early_end;  ///< Why train.early_stop has ended the run, if it has.
  Ranking ranking;
};

class Trainer {
 public:
  /// The experiment has its weights. It checks what it can, and writes nothing yet. `launch` goes into each
  /// checkpoint, and `since_start` measures train.max_time.
  Trainer(Experiment& experiment, const Group& group, RunFolder folder, LaunchRecord launch,
          const Stopwatch& since_start);

  /// Restores all but the weights. `existing` are the steps that the run folder has checkpoints of.
  void restore(const Checkpoint& checkpoint, const std::vector<int64_t>& existing);

  /// Trains until the end or a stop. The arguments are as in ReportSettings.
  TrainOutcome run(const fs::path& backup_path, ProgressDisplay* display);

 private:
  friend class SteppedRun;

  void begin(const fs::path& backup_path, ProgressDisplay* display);
  void loop();
  /// Reports and saves the step that is done, as far as each is due.
  void settle_step();
  /// Applies the changes that are due, and trains.
  void next_step();
  TrainOutcome end();
  /// If `work` throws, the run is saved and marked as failed first.
  void or_fail(const std::function<void()>& work);
  /// Validates, samples and logs the step that is done, as far as each is due.
  void evaluate_and_log();
  void note_validation(const Validation& validation);
  bool is_finished() const;
  /// Averages checkpoints, if the config asks for that.
  void average();
  void train_step();
  /// This rank's flags, before they are reduced over the ranks.
  ControlFlags local_flags() const;
  /// The counterpart of restore().
  LiveState collect_state();
  void handle_failure(const std::exception& error);

  RunContext context_;
  LaunchRecord launch_;
  Stopwatch since_start_;

  BatchStream batches_;
  Stepper stepper_;
  MetricsLog metrics_;
  Checkpointer checkpointer_;
  LiveChanges changes_;

  int64_t step_ = 0;  ///< The steps that are done.
  /// Whether this step's validation, samples and log line are done. A stop can come before them.
  bool reported_ = false;
  Validation validation_;  ///< Of this step, if it had one.
  LoopControl control_;
};

}  // namespace graft::core
