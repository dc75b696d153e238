// One training step: for each stage, every micro-batch and phase; then one joint verdict, and the
// update of that stage's networks. The verdict is the only point that waits for the device.
#pragma once

#include <array>

#include "optim/loss_scale.h"
#include "report/means.h"
#include "train/learner.h"
#include "train/micro_batch.h"

namespace graft::core {

/// What the ranks decide together. It travels with each stage's verdict, so it needs no collective
/// of its own, and any rank's wish counts for all.
struct Wishes {
  int signal = 0;  ///< Stop, because of this signal.
  bool save = false;
  bool out_of_time = false;
  bool abandon = false;   ///< This step's batch is unusable: leave everything as it was.
  bool requests = false;  ///< `graft set` is waiting.

  std::array<float, 5> encode() const;
  /// Adds what encode() gave.
  void add(std::span<const float> encoded);
};

/// Looks into a step. Each member may be empty.
struct StepObserver {
  std::function<Wishes()> wishes;
  /// The tensors that hooks publish for the first micro-batch.
  std::function<void(const std::string& name, const Tensor& tensor)> on_output;
  /// Summed over micro-batches and ranks, unscaled, and not yet clipped.
  std::function<void(const Variable& parameter, const Tensor& gradient)> on_gradient;
};

struct StepResult {
  /// This rank's part of the step's means; skipped stages add nothing.
  Means metrics;
  Wishes wishes;
  /// Set once a stage has been skipped train.max_skips times in a row. It names the cause.
  std::string failure;
};

class Stepper {
 public:
  /// The experiment is built, and has the weights that training starts from.
  Stepper(const Experiment& experiment, const Group& group);

  /// Takes Structure::batches_per_step() batches. If it throws, the buffers are as before.
  StepResult step(int64_t step, const std::vector<Batch>& batches, const StepObserver& observer = {});

  /// Whether a step has thrown after one of its updates was made.
  bool is_partly_applied() const { return partly_applied_; }

  /// Takes in the terms and rates that the experiment has now.
  void follow_revision();

  Learners& learners() { return learners_; }
  /// Learning rates, loss scales and counts of skipped updates, for the log.
  Values gauges(int64_t step) const;

  /// The tensors of a checkpoint, by file. They are live: copy them before the next step.
  std::map<std::string, NamedTensors> tensors() const;
  /// The rest of what a checkpoint needs.
  Json state() const;
  /// Restores optimizers, averages and scales; the caller has restored the weights.
  void restore(const Checkpoint& checkpoint);

 private:
  struct StageState {
    LossScale scale;
    int64_t skipped = 0;
    int64_t streak = 0;
  };

  StepResult run_stages(int64_t step, const std::vector<Batch>& batches, const StepObserver& observer);

  const Experiment* experiment_;
  const Group* group_;
  Buffers buffers_;
  Learners learners_;
  std::map<std::string, StageState> stages_;
  bool partly_applied_ = false;
};

}  // namespace graft::core
