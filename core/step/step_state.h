// What the updates of a step share. A recorded step points into it, so it lasts as long as the stepper.
#pragma once

#include "optim/loss_scale.h"
#include "runtime/rollback.h"
#include "step/control_flags.h"
#include "step/micro_batch.h"
#include "step/readback.h"
#include "step/trained_network.h"

namespace graft::core {

class AnomalyDetector;

/// Callbacks from within a step. Each may be empty.
struct StepObserver {
  std::function<ControlFlags()> flags;
  /// The tensors that hooks publish for the first micro-batch. A step that has this is not replayed.
  std::function<void(const std::string& name, const Tensor& tensor)> on_output;
  /// Summed over micro-batches and ranks, unscaled, and not yet clipped. It makes the host wait.
  std::function<void(const Variable& parameter, const Tensor& gradient)> on_gradient;
};

/// Ends a step whose ControlFlags have `abort_step`.
struct StepAborted : std::exception {};

struct StepState {
  /// Shares the observer's flags among the ranks, and merges them into `flags`. With them goes `also`, which
  /// gets its maximum over the ranks. It all stays in main memory.
  void agree(std::span<float> also = {});
  /// Leaves the buffers and gradients as they were before the update under way.
  void abandon_update();
  /// Runs `pass` as a trial, and returns numbers that sum up what it computed.
  std::vector<Tensor> trial(int64_t shown_step, const std::function<void()>& pass);

  const Experiment& experiment;
  const Group& group;
  std::vector<Variable> variables;
  Buffers buffers;
  TrainedNetworks networks;
  std::map<std::string, LossScale> loss_scales;  ///< For fp16: by stage, since each is skipped on its own.

  // Each is set once a forward pass has shown it.
  bool backward_has_collectives = false;
  bool has_regions = false;

  // For the step under way:
  std::vector<std::vector<MicroBatch>> rounds;
  StepObserver observer;
  AnomalyDetector* anomalies = nullptr;  ///< Under train.detect_anomaly.
  bool channels_last = false;
  ControlFlags flags;
  Rollback rollback;
  bool changes_weights = false;  ///< Set before the first weight is touched.
  std::vector<Readback> readbacks;
  std::vector<Tensor> trial_results;
};

}  // namespace graft::core
