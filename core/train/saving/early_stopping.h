// train.early_stop: counts the validations since a metric last improved.
#pragma once

#include "checkpoint/state.h"
#include "experiment/settings.h"

namespace graft::core {

/// Without the settings' section it does nothing.
class EarlyStopping {
 public:
  /// `validations` is how often the run validates, in steps. If it never does, that is an InputError.
  EarlyStopping(EarlyStopSettings settings, int64_t validations);

  /// Goes on from what save() gave, unless the config has `changed` so that the scores no longer compare.
  void restore(const std::optional<EarlyStopState>& saved, const Json& changed);
  std::optional<EarlyStopState> save() const;

  /// Throws unless the validation has the metric.
  void require_metric(const Values& metrics) const;
  /// Only the multiples of eval.every count, so that it is all the same whether a run was made longer.
  void note_validation(int64_t step, const Values& metrics, const std::set<std::string>& higher_is_better);

  bool is_out_of_patience() const { return settings_.is_on() && state_.waited >= settings_.patience; }
  /// "val/loss has not improved in the 5 validations since step 200".
  std::string reason() const;

 private:
  EarlyStopSettings settings_;
  int64_t validations_;
  EarlyStopState state_;
};

/// Throws if the settings ask for early stopping of a run that never validates.
void check_early_stop(const EarlyStopSettings& settings, bool validates);

}  // namespace graft::core
