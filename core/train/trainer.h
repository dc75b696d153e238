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

  // The parts of run(), for a caller that has the loop itself and only one rank.

  /// From here on, the loader makes batches only once they are asked for.
  void begin_stepping(const fs::path& backup_path);
  /// Reports and saves the step that is done, as far as each is due.
  void settle_step();
  /// One turn of the loop. Without batches, it takes the loader's.
  void take_step(std::vector<Batch> batches);
  /// Tries a change, which applies from the next step on.
  void schedule_change(Node settings) { changes_.schedule(step_ + 1, std::move(settings)); }
  /// Returns once the checkpoint is written.
  void save_now();
  TrainOutcome end();
  /// If `work` throws, the run is saved and marked as failed first.
  void or_fail(const std::function<void()>& work);

  int64_t steps_done() const { return step_; }
  /// With a change of it that awaits the next step.
  int64_t total_steps();
  /// Why no step can follow, or "".
  std::string why_over() const;
  bool must_stop() const { return control_.must_stop(); }
  /// Of the latest step, with those of its validation.
  Values latest_metrics();
  TrainedNetworks& networks() { return stepper_.networks(); }
  const fs::path& folder() const { return context_.folder.path; }

 private:
  void begin(const fs::path& backup_path, ProgressDisplay* display);
  void loop();
  /// Applies the changes that are due, and trains.
  void next_step();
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
