#include "step/optimizer_step.h"

#include <ATen/ops/zeros.h>

#include "ops/fused.h"
#include "runtime/modes.h"
#include "runtime/pass.h"

namespace graft::core {
namespace {

/// One float64 scalar both unscales and clips. It is undefined if there is neither to do.
Tensor gradient_factor(const Tensor& norm, const Tensor& loss_scale, double clip_norm) {
  if (clip_norm == 0) return loss_scale.defined() ? loss_scale.to(at::kDouble).reciprocal_() : Tensor();
  const auto unscaled = [&](const Tensor& value) {
    return loss_scale.defined() ? value.div_(loss_scale) : value;
  };
  const Tensor length = unscaled(norm.to(at::kDouble)).add_(1e-6);
  return unscaled(length.new_full({}, clip_norm).div_(length).clamp_max_(1));
}

/// Each rank hands round the weights that it has updated.
void share_weights(const Group& group, const TrainedNetwork& trained) {
  std::vector<std::vector<Tensor>> by_owner(static_cast<size_t>(group.size()));
  for (size_t i = 0; const int owner : trained.optimizer.owners()) {
    const Tensor& weight = trained.weights[i++];
    if (!weight.grad().defined()) continue;
    by_owner[static_cast<size_t>(owner)].push_back(weight);
    weight.unsafeGetTensorImpl()->bump_version();
  }
  for (int owner = 0; const std::vector<Tensor>& weights : by_owner) group.broadcast(weights, owner++);
}

}  // namespace

std::vector<Gradients> collect_gradients(StepState& state,
                                         const std::map<std::string, TrainedNetwork*>& networks) {
  std::vector<Gradients> all;
  for (const auto& [network, trained] : networks) {
    const auto used = std::make_shared<std::vector<float>>();
    // A lost rank shows here first, while nothing on this rank's device waits for it yet.
    on_host_unless_trial([&state, used, own = trained->reducer.used()] { state.agree(*used = own); });
    all.push_back({.trained = trained, .used = used});
  }
  on_host_unless_trial([&state, networks] {
    for (const auto& [network, trained] : networks) trained->reducer.wait();
    if (state.flags.abort_step) throw StepAborted();
  });
  for (Gradients& gradients : all) {
    gradients.trained->reducer.assign_sums();
    for (const Tensor& weight : gradients.trained->weights)
      gradients.tensors.push_back(std::exchange(weight.mutable_grad(), {}));
    std::vector<Tensor> defined;
    std::ranges::copy_if(gradients.tensors, std::back_inserter(defined), &Tensor::defined);
    gradients.norm = defined.empty() ? at::zeros({}, run_device()) : total_norm(defined);
  }
  return all;
}

void optimizer_step(StepState& state, const Gradients& gradients, const Tensor& loss_scale,
                    const Tensor& skip) {
  if (skip.is_cpu() && skip.item<bool>()) return;
  const auto& show = state.observer.on_gradient;
  const bool shows = show && !skip.item<bool>();
  TrainedNetwork& trained = *gradients.trained;
  bool has_any = false;
  for (size_t i = 0; const Variable& parameter : trained.optimizer.parameters()) {
    const Tensor& gradient = gradients.tensors[i];
    const bool is_used = gradient.defined() && (gradients.used->empty() || (*gradients.used)[i] != 0);
    ++i;
    if (!is_used) continue;
    has_any = true;
    parameter.tensor.mutable_grad() = gradient;
    if (shows) show(parameter, loss_scale.defined() ? gradient.div(loss_scale) : gradient.clone());
  }
  if (!has_any) return;
  const OptimizerSettings& settings = trained.optimizer.settings();
  const double rate = settings.rate(current_pass().step, state.experiment.timeline);
  const Tensor factor = gradient_factor(gradients.norm, loss_scale, settings.clip_norm);
  const Tensor skip_on_device = skip.is_cpu() ? Tensor() : skip;
  state.changes_weights = true;
  if (trained.optimizer.is_sharded()) {
    trained.optimizer.step(rate, nullptr, factor, skip_on_device);
    share_weights(state.group, trained);
    if (trained.ema) trained.ema->follow(skip_on_device);
  } else {
    trained.optimizer.step(rate, trained.ema ? &*trained.ema : nullptr, factor, skip_on_device);
  }
  trained.clear_gradients();
}

}  // namespace graft::core
