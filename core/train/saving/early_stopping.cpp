#include "train/saving/early_stopping.h"

#include <cmath>

#include "base/error.h"
#include "base/log.h"
#include "train/saving/scores.h"

namespace graft::core {

void check_early_stop(const EarlyStopSettings& settings, bool validates) {
  if (settings.is_on() && !validates)
    throw InputError("train.early_stop counts validations, so it needs data.val, and eval.every above 0.");
}

EarlyStopping::EarlyStopping(EarlyStopSettings settings, int64_t validations)
    : settings_(std::move(settings)), validations_(validations), state_{.metric = settings_.metric} {
  check_early_stop(settings_, validations > 0);
}

void EarlyStopping::restore(const std::optional<EarlyStopState>& saved, const Json& changed) {
  if (!saved || !settings_.is_on()) return;
  const std::string cause = saved->metric != settings_.metric
                                ? "the metric"
                                : key_invalidating_scores(settings_.metric, changed, false);
  if (cause.empty()) {
    state_ = *saved;
  } else {
    log::info(cause, " has changed, so train.early_stop counts anew");
  }
}

std::optional<EarlyStopState> EarlyStopping::save() const {
  return settings_.is_on() ? std::optional(state_) : std::nullopt;
}

void EarlyStopping::require_metric(const Values& metrics) const {
  if (settings_.is_on()) score_of(metrics, settings_.metric, "train.early_stop.metric is");
}

void EarlyStopping::note_validation(int64_t step, const Values& metrics,
                                    const std::set<std::string>& higher_is_better) {
  require_metric(metrics);
  // A resume repeats the validation of a step whose sampling was cut short.
  if (!settings_.is_on() || !is_due(step, validations_) || step <= state_.step) return;
  state_.step = step;
  const double score = metrics.at(settings_.metric);
  const bool rises =
      settings_.mode == "auto" ? higher_is_better.contains(settings_.metric) : settings_.mode == "max";
  const double sign = rises ? 1 : -1;
  if (std::isfinite(score) && (!state_.best || sign * (score - state_.best->value) > settings_.min_delta)) {
    state_.best = {step, score};
    state_.waited = 0;
  } else {
    ++state_.waited;
  }
}

std::string EarlyStopping::reason() const {
  const std::string validations = str(state_.waited, state_.waited == 1 ? " validation" : " validations");
  if (!state_.best) return str(settings_.metric, " has not been finite in ", validations);
  return str(settings_.metric, " has not improved",
             settings_.min_delta > 0 ? str(" by more than ", settings_.min_delta) : "", " in ", validations,
             " since step ", state_.best->step);
}

}  // namespace graft::core
