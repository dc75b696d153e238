// The training loop: steps, and between them the reports, the checkpoints and the reasons to stop.
#pragma once

#include "checkpoint/requests.h"
#include "eval/sample.h"
#include "eval/validate.h"
#include "runtime/device.h"
#include "step/stepper.h"
#include "train/checkpoint_plan.h"
#include "train/reporter.h"
#include "train/saver.h"

namespace graft::core {

/// Why the loop ended.
struct TrainOutcome {
  bool finished = false;
  int signal = 0;  ///< If it is 0 and the run is not finished, train.max_time is up.
  std::vector<fs::path> samples;
};

class Trainer {
 public:
  /// The experiment has its weights. It checks what it can, and writes nothing yet.
  /// `launch` goes into each checkpoint, and `since_start` measures train.max_time.
  Trainer(Experiment& experiment, const Group& group, Hardware hardware, RunFolder run, Json launch,
          const Stopwatch& since_start);

  /// Restores all but the weights. `existing` are the steps that the run folder has checkpoints of.
  void restore(const Checkpoint& checkpoint, const std::vector<int64_t>& existing);

  /// Trains until the end or a stop. `shelter` takes the log lines that a resume supersedes.
  TrainOutcome run(const fs::path& backup_path, ProgressDisplay* bar);

  int64_t step() const { return step_; }

 private:
  TrainOutcome loop();
  /// Returns false if the data made the step impossible, and leaves the reason in `failure_`.
  bool take_step(ControlFlags& flags);
  /// This rank's part. Loader threads call it too.
  Batch batch_at(DataPosition position, const ArrayAllocator& allocate = {}) const;
  void start_loading();
  ControlFlags local_flags(bool abandon);
  /// The stop signal that any rank has had, or 0.
  int joint_signal() const;

  // In steering.cpp.
  /// Whether a change at the next step gives the run another length.
  bool is_extended() const;
  /// Makes the changes that the config has for the next step. One that fails is left in `failure_`.
  void follow_changes();
  void answer_requests();
  /// On all ranks or none: if it throws, everything is as it was. `is_new` says that the config does not hold
  /// it yet.
  void make_change(Change& change, bool is_new);
  /// This rank's part of that, up to the point of no return.
  CheckpointPlan prepare_change(const ActiveSettings& before, const std::vector<int64_t>& saved_steps,
                                bool is_new);
  /// Adds a new change to the list and to the run's config.yaml, or to neither.
  void record_change(const Change& change);
  /// Brings the plugins in run.json up to date.
  void record_plugins() const;

  /// In steps; 0 if the run does not validate.
  int64_t eval_every() const;
  bool is_occasion(int64_t every) const;
  /// Validates, samples and logs, as far as each is due. Returns false if a stop signal came between.
  bool report(bool stopping);
  Validation run_validation();
  void run_sampling(bool for_run, bool for_validation);
  std::function<void(int64_t, int64_t)> progress(const std::string& label);
  /// Moves every rank's new measurements into the means of the log line and of the epoch.
  void collect_metrics();
  Values performance();

  /// It changes when the validation data does.
  std::string val_data_hash() const;
  /// Throws if the run folder is no longer where it was.
  void check_folder() const;
  void save();
  /// Rank 0's part of that. It needs no other rank.
  void write_checkpoint(std::function<void()> first);
  /// Saves the last whole step on rank 0, whatever has failed, wherever the run folder now is.
  void save_after_failure();
  /// Returns once the last save is on the disk.
  void finish_saving();
  void average();

  Experiment* experiment_;
  const Group* group_;
  Hardware hardware_;
  RunFolder run_;
  Json launch_;
  const Stopwatch* since_start_;
  DataOrder order_;

  Stepper stepper_;
  CheckpointPlan plan_;
  BadSamples bad_samples_;

  int64_t step_ = 0;
  DataPosition position_;
  /// Whether this step's validation, samples and log line are done. A checkpoint can come before them.
  bool reported_ = false;
  bool saved_ = false;
  int64_t epochs_logged_ = 0;
  Means fresh_;
  Means line_;
  Means epoch_;
  Validation validation_;  ///< Of this step, if it had one.
  std::exception_ptr failure_;

  Stopwatch since_save_;
  double data_seconds_ = 0;
  double compute_seconds_ = 0;
  int64_t timed_steps_ = 0;

  std::unique_ptr<Prefetcher> batches_;
  std::optional<FolderWatch> watch_;
  std::optional<RequestQueue> inbox_;
  std::optional<Reporter> reporter_;
  Saver saver_;  ///< After the reporter, which its thread uses.
};

}  // namespace graft::core
