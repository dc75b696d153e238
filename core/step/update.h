// One update of one stage: forward and backward on each micro-batch, the finite check, and the optimizer
// step. The host queues all of it without waiting for the device, which itself holds the update back if the
// check fails.
#pragma once

#include "runtime/modes.h"
#include "step/step_state.h"

namespace graft::core {

class Update {
 public:
  /// For current_pass(). `round` says which of the step's batches it uses.
  Update(StepState& state, const Stage& stage, int64_t round);

  /// Adds a Readback to the state. If the check fails, no weight or buffer changes.
  void run(std::vector<MicroBatch>& micro_batches);

 private:
  Call call_for(MicroBatch& micro_batch, const Phase& phase) const;
  Precision precision(std::vector<Tensor>* gradient_checks) const;
  void accumulate_gradients(std::vector<MicroBatch>& micro_batches);
  /// Runs earlier stages' forward passes again, for the tensors that they carry over to this one.
  void recompute_carried(MicroBatch& micro_batch) const;
  /// Returns the phase's total loss, which is undefined if it has no active term.
  Tensor forward(MicroBatch& micro_batch, const Phase& phase, bool is_first);
  void backward(const Tensor& loss, const MicroBatch& micro_batch, const Phase& phase, bool is_last);
  void require_finite(const std::string& what, const Tensor& value);
  /// Returns a float32 scalar that is 1 if the update must be skipped.
  Tensor check_finite(const std::vector<Tensor>& gradient_norms);
  std::string terms_training(const std::string& network) const;
  /// Returns the parameters that the hook has written to, unless it is known that the update stands.
  std::vector<Rollback::Saved> after_update(const Tensor& skip) const;

  StepState* state_;
  const Stage* stage_;
  int64_t round_;
  Tensor loss_scale_;  ///< Undefined but for fp16.
  bool keeps_carried_ = true;

  std::map<std::string, TrainedNetwork*> networks_;  ///< Those that this stage trains.
  std::vector<Metric> metrics_;
  std::vector<Tensor> gradient_checks_;
  /// Scalars, each with the words that name it in a message.
  std::vector<std::pair<std::string, Tensor>> must_be_finite_;
};

}  // namespace graft::core
