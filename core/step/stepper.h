// One training step: an Update for each stage of the model, with the state that lasts from step to step.
#pragma once

#include "base/means.h"
#include "optim/loss_scale.h"
#include "step/control_flags.h"
#include "step/micro_batch.h"
#include "step/trained_network.h"

namespace graft::core {

/// Callbacks from within a step. Each may be empty.
struct StepObserver {
  std::function<ControlFlags()> flags;
  /// The tensors that hooks publish for the first micro-batch.
  std::function<void(const std::string& name, const Tensor& tensor)> on_output;
  /// Summed over micro-batches and ranks, unscaled, and not yet clipped.
  std::function<void(const Variable& parameter, const Tensor& gradient)> on_gradient;
};

struct StepResult {
  /// This rank's part of the step's means; skipped stages add nothing.
  Means metrics;
  ControlFlags flags;
  /// Set once a stage has been skipped train.max_skips times in a row. It names the cause.
  std::string failure;
};

class Stepper {
 public:
  /// The experiment is built, and has the weights that training starts from.
  Stepper(const Experiment& experiment, const Group& group);

  /// Takes Structure::batches_per_step() batches. An update that throws leaves the buffers as it found them.
  StepResult run(int64_t step, const std::vector<Batch>& batches, const StepObserver& observer = {});

  /// Whether a step has thrown after it had begun to change the weights.
  bool is_partly_applied() const { return partly_applied_; }

  /// Call after the loss terms or the learning rates have changed.
  void reload_settings();

  TrainedNetworks& networks() { return networks_; }
  /// Learning rates, loss scales and counts of skipped updates, for the log.
  Values gauges(int64_t step) const;

  /// The tensors of a checkpoint, by file. They are live: copy them before the next step.
  std::map<std::string, NamedTensors> tensors() const;
  /// Fills in `state.stages` and `state.ema_updates`.
  void save_state(CheckpointState& state) const;
  /// Restores optimizers, averages and scales; the caller has restored the weights.
  void restore(const Checkpoint& checkpoint);

 private:
  struct StageState {
    LossScale scale;
    int64_t skipped = 0;
    int64_t skipped_in_a_row = 0;
    int64_t warnings = 0;  ///< About those.
  };

  /// Counts a skipped update and logs it. Returns why the run must end, or "".
  std::string note_skip(int64_t step, const std::string& stage, const std::string& non_finite,
                        bool is_scale_overflow);

  const Experiment* experiment_;
  const Group* group_;
  Buffers buffers_;
  TrainedNetworks networks_;
  std::map<std::string, StageState> stages_;
  bool partly_applied_ = false;
};

}  // namespace graft::core
