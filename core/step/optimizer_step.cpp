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
  const auto& show = state.observer.on_gradient;
  if ((skip.is_cpu() || show) && skip.item<bool>()) return;
  TrainedNetwork& trained = *gradients.trained;
  bool has_any = false;
  for (size_t i = 0; const Variable& parameter : trained.optimizer.parameters()) {
    const Tensor& gradient = gradients.tensors[i];
    const bool is_used = gradient.defined() && (gradients.used->empty() || (*gradients.used)[i] != 0);
    ++i;
    if (!is_used) continue;
    has_any = true;
    parameter.tensor.mutable_grad() = gradient;
    if (show) show(parameter, loss_scale.defined() ? gradient.div(loss_scale) : gradient.clone());
  }
  if (!has_any) return;
  state.changes_weights = true;
  const OptimizerSettings& settings = trained.optimizer.settings();
  trained.optimizer.step(
      settings.rate(current_pass().step, state.experiment.timeline), trained.ema ? &*trained.ema : nullptr,
      gradient_factor(gradients.norm, loss_scale, settings.clip_norm), skip.is_cpu() ? Tensor() : skip);
  trained.clear_gradients();
}

}  // namespace graft::core
