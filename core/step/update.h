// One update of one stage: forward and backward on each micro-batch, the finite check, and the optimizer
// step.
#pragma once

#include "step/stepper.h"

namespace graft::core {

/// What an update borrows from the stepper.
struct StepContext {
  const Experiment& experiment;
  const Group& group;
  const Buffers& buffers;
  TrainedNetworks& networks;
  const StepObserver& observer;
  bool& changes_weights;  ///< Set before the first weight is touched.
};

struct FiniteCheck {
  std::string non_finite;  ///< Names the first value that was NaN or infinite on any rank; "" if none was.
  bool only_overflowed = false;  ///< Only gradients overflowed, which a lower loss scale may cure.

  bool passed() const { return non_finite.empty(); }
};

class Update {
 public:
  Update(StepContext context, const Stage& stage, StepInfo info, double loss_scale);

  /// Adds its metrics and flags to `result`. If the check fails, no weight or buffer has changed.
  FiniteCheck run(std::vector<MicroBatch>& micro_batches, StepResult& result);

 private:
  Call call_for(MicroBatch& micro_batch, const Phase& phase) const;
  void accumulate_gradients(std::vector<MicroBatch>& micro_batches);
  /// Runs earlier stages' forward passes again, for the tensors that they carry over to this one.
  void recompute_carried(MicroBatch& micro_batch) const;
  /// Returns the phase's total loss, which is undefined if it has no active term.
  Tensor forward(MicroBatch& micro_batch, const Phase& phase, bool is_first);
  void backward(const Tensor& loss, const MicroBatch& micro_batch, const Phase& phase, bool is_last);
  void require_finite(const std::string& what, const Tensor& value);
  FiniteCheck check_finite(StepResult& result);
  std::string terms_training(const std::string& network) const;
  void optimizer_step(TrainedNetwork& trained, double norm) const;
  void after_update() const;

  StepContext context_;
  const Stage* stage_;
  StepInfo info_;
  double loss_scale_;
  bool keeps_carried_ = true;

  std::map<std::string, TrainedNetwork*> networks_;  ///< Those that this stage trains.
  std::vector<Metric> metrics_;
  std::vector<Tensor> gradient_checks_;
  /// Scalars, each with the words that name it in a message.
  std::vector<std::pair<std::string, Tensor>> must_be_finite_;
  std::map<std::string, double> gradient_norms_;
};

}  // namespace graft::core
