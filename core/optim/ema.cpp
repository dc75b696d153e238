#include "optim/ema.h"

#include <ATen/ops/rsub.h>
#include <ATen/ops/zeros.h>

#include "runtime/modes.h"

namespace graft::core {

Ema::Ema(EmaSettings settings, const std::vector<Variable>& parameters)
    : settings_(std::move(settings)),
      updates_(at::zeros({}, at::TensorOptions(at::kDouble).device(run_device()))) {
  for (const Variable& parameter : parameters) {
    names_.push_back(parameter.full_name());
    weights_.push_back(parameter.tensor);
    averages_.push_back(parameter.tensor.detach().clone());
  }
}

Ema::Move Ema::next_move(const Tensor& skip) {
  if (!skip.defined()) return {averages_, at::rsub(settings_.decay_at(updates_.add_(1)), 1)};
  const Tensor counts = at::rsub(skip, 1);
  return {averages_, at::rsub(settings_.decay_at(updates_.add_(counts)), 1).mul_(counts)};
}

void Ema::follow(const Tensor& skip) {
  const c10::AutoGradMode no_gradients(false);
  const Tensor share = next_move(skip).share.to(at::kFloat);
  for (size_t i = 0; i < weights_.size(); ++i) averages_[i].lerp_(weights_[i], share);
}

void Ema::swap() {
  for (size_t i = 0; i < weights_.size(); ++i)
    weights_[i].set_data(std::exchange(averages_[i], weights_[i].variable_data()));
}

NamedTensors Ema::averages() const {
  NamedTensors named;
  for (size_t i = 0; i < names_.size(); ++i) named[names_[i]] = averages_[i];
  return named;
}

void Ema::restore(const Arrays& saved, int64_t updates) {
  updates_.fill_(updates);
  for (size_t i = 0; i < names_.size(); ++i) {
    if (const auto found = saved.find(names_[i]); found != saved.end())
      assign(averages_[i], found->second, names_[i]);
  }
}

}  // namespace graft::core
