// train.detect_anomaly: finds the operator behind an update that is skipped, or that leaves a weight not
// finite.
#pragma once

#include "runtime/anomaly_watch.h"
#include "step/step_state.h"

namespace graft::core {

/// It watches one step, for which it is `state.anomalies`. All ranks must make the same calls.
class AnomalyDetector {
 public:
  AnomalyDetector(StepState& state, const std::vector<Batch>& batches);

  /// Call once `state.rounds` has the batches as the model gets them.
  void label_rounds();
  /// `checked` are the values that `report` is about, in its order.
  void check_update(const UpdateReport& report, const std::vector<std::pair<std::string, Tensor>>& checked);
  /// Call after each update.
  void check_weights();

  /// Says what went wrong first, in the same words on all ranks; "" if nothing did.
  const std::string& failure() const { return failure_; }

 private:
  /// `own` is what this rank knows of the cause.
  void fail(const std::string& symptom, const std::optional<Anomaly>& own);

  StepState* state_;
  ScopedValue<AnomalyDetector*> in_charge_;
  AnomalyWatch watch_;
  std::vector<const Variable*> finite_weights_;  ///< When the step began.
  std::string failure_;
};

}  // namespace graft::core
