// The training loop: steps, and between them the reports, the checkpoints and the reasons to stop.
#pragma once

#include "train/checkpoint_plan.h"
#include "train/device.h"
#include "train/inference.h"
#include "train/reporter.h"
#include "train/saver.h"
#include "train/stepper.h"

namespace graft::core {

/// Why the loop ended.
struct Ending {
  bool finished = false;
  int signal = 0;  ///< If it is 0 and the run is not finished, train.max_time is up.
  std::vector<fs::path> samples;
};

class Trainer {
 public:
  /// The experiment has its weights. It checks what it can, and writes nothing yet.
  /// `since_start` measures train.max_time.
  Trainer(Experiment& experiment, const Group& group, Hardware hardware, RunFolder run,
          const Stopwatch& since_start);

  /// Restores all but the weights. `existing` are the steps that the run folder has checkpoints of.
  void restore(const Checkpoint& checkpoint, const std::vector<int64_t>& existing);

  /// Trains until the end or a stop. `shelter` takes the log lines that a resume supersedes.
  Ending run(const fs::path& shelter);

  int64_t step() const { return step_; }

 private:
  Ending loop();
  /// Returns false if the data made the step impossible, and leaves the reason in `failure_`.
  bool take_step(Prefetcher& batches, Wishes& wishes);
  Wishes own_wishes(bool abandon);
  /// The stop signal that any rank has had, or 0.
  int joint_signal() const;

  bool is_occasion(int64_t every) const;
  /// Validates, samples and logs, as far as each is due. Returns false if a stop signal or a failure came
  /// between.
  bool report(bool stopping);
  Validation run_validation();
  void run_sampling(bool for_run, bool for_validation);
  std::function<void(int64_t, int64_t)> progress(const std::string& label);
  /// Moves every rank's new measurements into the means of the log line and of the epoch.
  void collect_metrics();
  Values performance();

  void save();
  void average();

  Experiment* experiment_;
  const Group* group_;
  Hardware hardware_;
  RunFolder run_;
  const Stopwatch* since_start_;
  DataOrder order_;
  int64_t eval_every_;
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

  std::optional<Reporter> reporter_;
  Saver saver_;  ///< After the reporter, which its thread uses.
};

}  // namespace graft::core
