// Decides when the run is saved, and saves it. Only rank 0 writes.
#pragma once

#include "train/loop_control.h"
#include "train/metrics_log.h"
#include "train/saving/checkpoint_plan.h"
#include "train/saving/saver.h"

namespace graft::core {

/// A checkpoint's content. The tensors are the live ones.
struct LiveState {
  CheckpointState state;
  std::map<std::string, NamedTensors> files;
};

class Checkpointer {
 public:
  Checkpointer(RunContext& context, const Stepper& stepper, MetricsLog& metrics,
               std::function<LiveState()> collect);

  /// `existing` are the steps that the run folder has checkpoints of.
  void restore(const Checkpoint& checkpoint, std::vector<int64_t> existing);
  /// Removes the checkpoints that a resumed run no longer keeps. Call before the first step.
  void apply_retention(int64_t step) const;

  /// Notes that the state has changed since the last save.
  void mark_unsaved() { is_saved_ = false; }
  /// Whether checkpoint.every is a time, and that has passed.
  bool timer_is_due() const;

  /// Saves in the background, if the plan, a request or a stop calls for it. All ranks must call it.
  void save_if_due(int64_t step, const LoopControl& control);
  /// Returns once the last save is on the disk. All ranks must call it.
  void wait();
  /// Saves the last whole step on rank 0 alone, whatever has failed, wherever the run folder now is. Returns
  /// whether it wrote a checkpoint: not if that step has one, and never of step 0. A sharded optimizer can be
  /// saved only if all ranks have met this `failure` together. So each rank calls it.
  bool save_after_failure(int64_t step, const std::exception_ptr& failure);

  CheckpointPlan plan;

 private:
  /// `shards` are as Stepper::collect_shards() gives them.
  void write(NamedTensors shards, std::function<void()> before_write);

  RunContext* context_;
  const Stepper* stepper_;
  MetricsLog* metrics_;
  std::function<LiveState()> collect_;
  bool is_saved_ = false;
  bool needs_initial_save_ = false;  ///< A run branched from another's checkpoint saves a copy of it.
  Stopwatch since_save_;
  Saver saver_;
};

}  // namespace graft::core
