// One training step: an Update for each stage of the model, with the state that lasts from step to step.
#pragma once

#include <deque>

#include "step/step_graphs.h"

namespace graft::core {

struct StepResult {
  ControlFlags flags;
  /// Set once a stage has been skipped train.max_skips times in a row, or train.detect_anomaly has found
  /// something. It names the cause.
  std::string failure;
};

struct StepMetrics {
  int64_t step;
  Means means;  ///< This rank's part; skipped stages add nothing.
};

/// Asks for the rates of that step and of the last, so that a schedule which cannot give them fails now.
void try_schedules(const Experiment& experiment, int64_t next_step);

class Stepper {
 public:
  /// The experiment is built, and has the weights that training starts from.
  Stepper(const Experiment& experiment, const Group& group);

  /// Takes Structure::batches_per_step() batches. An update that throws leaves the buffers as it found them.
  /// On a GPU it returns once the step is queued.
  StepResult run(int64_t step, const std::vector<Batch>& batches, const StepObserver& observer = {});
  /// Those of the steps that have been read back since the last call. A GPU's come two steps late, unless one
  /// waits.
  std::vector<StepMetrics> take_metrics(bool wait);

  /// Whether a step has thrown after it had begun to change the weights.
  bool is_partly_applied() const { return state_.changes_weights; }

  /// Call after the loss terms or the learning rates have changed.
  void reload_settings();

  TrainedNetworks& networks() { return state_.networks; }
  const StepGraphs& graphs() const { return graphs_; }

  /// Whether train.recompute has met a region.
  bool has_regions() const { return state_.has_regions; }
  bool is_sharded() const;
  /// On rank 0, the optimizer state that tensors() lacks because it is sharded. All ranks must call it.
  NamedTensors collect_shards() const;

  // The next three are up to date after take_metrics(true).

  /// For the log: learning rates, loss scales, counts of skipped updates, and the most optimizer state that a
  /// rank has. All ranks must call it.
  Values gauges(int64_t step) const;
  /// The tensors of a checkpoint, by file. They are live: copy them before the next step.
  std::map<std::string, NamedTensors> tensors() const;
  /// Fills in `saved.stages` and `saved.ema_updates`.
  void save_state(CheckpointState& saved) const;
  /// Restores optimizers, averages and scales; the caller has restored the weights.
  void restore(const Checkpoint& checkpoint);

 private:
  struct Skips {
    int64_t total = 0;
    int64_t in_a_row = 0;
    int64_t warnings = 0;  ///< About those.
  };
  struct QueuedStep {
    int64_t step;
    bool is_whole;
    std::vector<Readback> readbacks;
    std::vector<Batch> batches;  ///< The device may still be copying them.
  };

  NamedTensors own_optimizer_state() const;
  /// Eagerly, or by a replay.
  void queue_step(int64_t step);
  void run_stages();
  /// Reads back all but the newest `left` steps.
  void read_back(size_t left);
  /// Whether the updates that are not yet read back could complete a streak of train.max_skips.
  bool may_have_failed() const;
  void note_update(int64_t step, const std::string& stage, const UpdateReport& report);

  StepState state_;
  StepGraphs graphs_{state_};
  std::string active_terms_;
  std::map<std::string, bool>
      channels_last_;                   ///< Whether it works with those terms, by the stages that are due.
  std::map<std::string, Skips> skips_;  ///< By stage.
  std::deque<QueuedStep> queued_;
  std::vector<StepMetrics> metrics_;
  std::string failure_;
  bool has_warned_of_regions_ = false;
};

}  // namespace graft::core
