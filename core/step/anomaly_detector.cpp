#include "step/anomaly_detector.h"

#include "runtime/pass.h"

namespace graft::core {
namespace {

std::string field_label(const std::string& name) { return str("the batch's field '", name, "'"); }

std::string variable_label(const Variable& variable) {
  return str(variable.is_buffer() ? "the buffer '" : "the parameter '", variable.full_name(), "'");
}

}  // namespace

AnomalyDetector::AnomalyDetector(StepState& state, const std::vector<Batch>& batches)
    : state_(&state), in_charge_(state.anomalies, this) {
  for (const Variable& variable : state.variables) {
    watch_.label(variable.tensor, variable_label(variable));
    if (!variable.is_buffer() && !watch_.trace(variable.tensor)) finite_weights_.push_back(&variable);
  }
  for (const Batch& batch : batches) {
    for (const auto& [name, tensor] : to_tensors(batch.fields)) watch_.label(tensor, field_label(name));
  }
}

void AnomalyDetector::label_rounds() {
  for (const std::vector<MicroBatch>& round : state_->rounds) {
    for (const MicroBatch& micro_batch : round) {
      for (const auto& [name, value] : micro_batch.tensors.entries)
        watch_.label(value.tensor(), field_label(name));
    }
  }
}

void AnomalyDetector::check_update(const UpdateReport& report,
                                   const std::vector<std::pair<std::string, Tensor>>& checked) {
  if (!failure_.empty() || report.non_finite.empty() || report.needs_lower_scale()) return;
  const auto value = std::ranges::find(checked, report.non_finite, &std::pair<std::string, Tensor>::first);
  fail(report.non_finite + " is not finite", watch_.trace(value->second));
}

void AnomalyDetector::check_weights() {
  for (const Variable* weight : finite_weights_) {
    if (!failure_.empty()) return;
    if (const std::optional<Anomaly> anomaly = watch_.trace(weight->tensor))
      fail(variable_label(*weight) + " is not finite after its update", anomaly);
  }
}

void AnomalyDetector::fail(const std::string& symptom, const std::optional<Anomaly>& own) {
  const Unwatched unwatched;
  const Group& group = state_->group;
  // The ranks that got the value from another have not seen it made, and so come later.
  std::set<std::tuple<int, int, std::string>> causes;
  for (int rank = 0; const Json& cause : group.gather(own ? Json::array({own->kind, own->text}) : Json())) {
    if (!cause.is_null()) causes.emplace(cause[0].get<int>(), rank, cause[1].get<std::string>());
    ++rank;
  }
  failure_ = str("train.detect_anomaly: in step ", current_pass().step, ", ", symptom);
  if (causes.empty()) return;
  const auto& [kind, rank, text] = *causes.begin();
  failure_ += str(": ", group.size() > 1 ? str("on rank ", rank, ", ") : "", text);
}

}  // namespace graft::core
