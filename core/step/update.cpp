#include "step/update.h"

#include <ATen/ops/stack.h>
#include <ATen/ops/zeros.h>
#include <torch/csrc/autograd/autograd.h>

#include "ops/fused.h"
#include "runtime/device.h"
#include "runtime/modes.h"
#include "runtime/profiler.h"
#include "step/readback.h"

namespace graft::core {
namespace {

/// It is also the test for overflow: gradients whose squares are not finite would ruin Adam's moments.
Tensor gradient_norm(const TrainedNetwork& trained) {
  std::vector<Tensor> gradients;
  for (const Tensor& weight : trained.weights) {
    if (weight.grad().defined()) gradients.push_back(weight.grad());
  }
  return gradients.empty() ? at::zeros({}, run_device()) : total_norm(gradients);
}

}  // namespace

Update::Update(StepContext context, const Stage& stage, StepInfo info, double loss_scale)
    : context_(context), stage_(&stage), info_(info), loss_scale_(loss_scale) {
  for (const Phase& phase : stage.phases) networks_[phase.network] = &context_.networks.at(phase.network);
}

FiniteCheck Update::run(std::vector<MicroBatch>& micro_batches, StepResult& result) {
  BufferGuard rollback(context_.buffers);
  accumulate_gradients(micro_batches);

  const ProfiledPart profiled(info_.step, stage_->name, "update");
  const c10::AutoGradMode no_gradients(false);
  FiniteCheck check = check_finite(result);
  if (check.passed() && !result.flags.abort_step) {
    context_.changes_weights = true;
    for (const auto& [network, trained] : networks_) optimizer_step(*trained, gradient_norms_.at(network));
    after_update();
    rollback.dismiss();
  }
  for (const auto& [network, trained] : networks_) {
    for (const Tensor& weight : trained->weights) weight.mutable_grad().reset();
  }
  return check;
}

void Update::accumulate_gradients(std::vector<MicroBatch>& micro_batches) {
  // Keeping the graphs of several micro-batches would take the memory that splitting was to save.
  // All ranks choose alike, since recomputing repeats the plugin's collectives.
  const TrainSettings& train = context_.experiment.settings().train;
  keeps_carried_ = train.micro_batch_size == 0 ||
                   train.micro_batch_size >= shard_of(train.batch_size, 0, context_.group.size()).count;
  for (MicroBatch& micro_batch : micro_batches) {
    recompute_carried(micro_batch);
    for (const Phase& phase : stage_->phases) {
      const Tensor loss = forward(micro_batch, phase, &micro_batch == &micro_batches.front());
      backward(loss, micro_batch, phase, &micro_batch == &micro_batches.back());
    }
    if (!keeps_carried_) micro_batch.carried = {};
  }
}

Call Update::call_for(MicroBatch& micro_batch, const Phase& phase) const {
  Call call = training_call(context_.experiment, micro_batch, phase, info_);
  call.on_all_reduce = [this](const Tensor& tensor, uint32_t reduction) {
    const TrainSettings& train = context_.experiment.settings().train;
    if (train.micro_batch_size == 1 && train.batch_size % context_.group.size() != 0) {
      throw InputError(
          "it reduces over the ranks in each micro-batch, so they need equally many: make train.batch_size a "
          "multiple of ",
          context_.group.size(), ", or raise train.micro_batch_size.");
    }
    context_.group.all_reduce(tensor, reduction);
  };
  return call;
}

void Update::recompute_carried(MicroBatch& micro_batch) const {
  if (micro_batch.replays.empty()) return;
  const ProfiledPart profiled(info_.step, stage_->name, "replay");
  const BufferGuard as_now(context_.buffers);
  const PrecisionScope precision({context_.experiment.forward_type(), loss_scale_});
  for (const Replay& replay : micro_batch.replays) {
    context_.buffers.restore(*replay.buffers);
    Call call = call_for(micro_batch, *replay.phase);
    compute_terms(context_.experiment, call, *replay.phase, [](const Term& /*term*/) { return false; });
  }
}

Tensor Update::forward(MicroBatch& micro_batch, const Phase& phase, bool is_first) {
  const Experiment& experiment = context_.experiment;
  const bool may_need_replay = !keeps_carried_ && stage_ != &experiment.structure().stages.back();
  const auto buffers_before =
      may_need_replay ? std::make_shared<const Buffers::Copy>(context_.buffers.copy()) : nullptr;
  const uint64_t writes_before = micro_batch.carried.writes;

  const ProfiledPart profiled(info_.step, phase.name, "forward");
  Call call = call_for(micro_batch, phase);
  call.metrics = &metrics_;
  if (is_first) call.on_output = context_.observer.on_output;
  const PrecisionScope precision({experiment.forward_type(), loss_scale_, &gradient_checks_});
  const std::vector<TermValue> terms = compute_terms(experiment, call, phase, [&](const Term& term) {
    return term.is_active(info_.step, experiment.timeline);
  });
  for (const TermValue& term : terms) require_finite(str("the loss term '", term.name, "'"), term.value);
  Tensor loss = terms.empty() ? Tensor() : experiment.model().combine(call, terms);

  if (may_need_replay && micro_batch.carried.writes != writes_before)
    micro_batch.replays.push_back({&phase, buffers_before});
  return loss;
}

void Update::backward(const Tensor& loss, const MicroBatch& micro_batch, const Phase& phase, bool is_last) {
  const ProfiledPart profiled(info_.step, phase.name, "backward");
  TrainedNetwork& trained = *networks_.at(phase.network);
  const auto same_network = [&](const Phase& other) { return other.network == phase.network; };
  const bool is_final_pass =
      is_last && std::none_of(&phase + 1, std::to_address(stage_->phases.end()), same_network);
  if (is_final_pass) trained.reducer.arm();
  if (loss.defined()) require_finite(str("the total loss of the phase '", phase.name, "'"), loss);
  if (loss.defined() && !trained.weights.empty()) {
    if (!loss.requires_grad()) throw_detached_loss(phase);
    // With `inputs`, autograd neither computes nor accumulates the gradients of other networks.
    torch::autograd::backward({loss.mul(micro_batch.share * loss_scale_)}, {}, phase.retain_graph,
                              /*create_graph=*/false, trained.weights);
  }
  if (is_final_pass) trained.reducer.flush();
}

void Update::require_finite(const std::string& what, const Tensor& value) {
  const auto known =
      std::ranges::find_if(must_be_finite_, [&](const auto& entry) { return entry.first == what; });
  if (known == must_be_finite_.end()) {
    must_be_finite_.emplace_back(what, value.detach());
  } else {
    known->second = known->second.add(value.detach());
  }
}

FiniteCheck Update::check_finite(StepResult& result) {
  require_finite("a buffer, such as a running statistic", context_.buffers.largest_magnitude());
  require_finite("a gradient that a plugin took",
                 gradient_checks_.empty() ? at::zeros({}, run_device()) : at::stack(gradient_checks_).sum());

  PendingReadings pending{.flags = context_.observer.flags ? context_.observer.flags() : ControlFlags()};
  for (const auto& [what, value] : must_be_finite_) pending.must_be_finite.push_back(value);
  for (const auto& [network, trained] : networks_) {
    pending.used_parameters.push_back(trained->reducer.finish());
    pending.gradient_norms.push_back(gradient_norm(*trained));
  }
  for (const Metric& metric : metrics_) pending.metrics.push_back(metric.value);

  const Readings readings = read_back(pending, context_.group);
  result.flags.merge(readings.flags);
  for (size_t i = 0; const auto& [network, trained] : networks_) {
    trained->reducer.drop_unused(readings.used_parameters[i]);
    gradient_norms_[network] = readings.gradient_norms[i++] / loss_scale_;
  }

  // A loss that is computed from such a gradient, like a gradient penalty, fails along with it.
  const bool plugin_gradient_overflowed = !readings.is_finite.back();
  for (size_t i = 0; i < must_be_finite_.size(); ++i) {
    if (!readings.is_finite[i]) return {must_be_finite_[i].first, plugin_gradient_overflowed};
  }
  for (const auto& [network, norm] : gradient_norms_) {
    if (!std::isfinite(norm))
      return {str("the gradient of '", network, "' from ", terms_training(network)), true};
  }
  if (result.flags.abort_step) return {};
  for (size_t i = 0; i < metrics_.size(); ++i)
    result.metrics.add(metrics_[i].name, readings.metrics[i], metrics_[i].weight);
  for (const auto& [network, norm] : gradient_norms_) result.metrics.add("grad_norm/" + network, norm);
  return {};
}

std::string Update::terms_training(const std::string& network) const {
  std::vector<std::string> names;
  for (const Term& term : context_.experiment.terms()) {
    const auto phase = std::ranges::find(stage_->phases, term.slot.phase, &Phase::name);
    if (phase != stage_->phases.end() && phase->network == network &&
        term.is_active(info_.step, context_.experiment.timeline))
      names.push_back("'" + term.name + "'");
  }
  return str(names.size() == 1 ? "the loss term " : "the loss terms ", join(names));
}

void Update::optimizer_step(TrainedNetwork& trained, double norm) const {
  if (std::ranges::none_of(trained.weights, [](const Tensor& weight) { return weight.grad().defined(); }))
    return;
  if (const auto& show = context_.observer.on_gradient) {
    for (const Variable& parameter : trained.optimizer.parameters()) {
      if (parameter.tensor.grad().defined()) show(parameter, parameter.tensor.grad().div(loss_scale_));
    }
  }
  // One factor both unscales and clips.
  const OptimizerSettings& settings = trained.optimizer.settings();
  const double factor =
      (settings.clip_norm > 0 ? std::min(1.0, settings.clip_norm / (norm + 1e-6)) : 1) / loss_scale_;
  trained.optimizer.step(settings.rate(info_.step, context_.experiment.timeline), factor,
                         trained.ema ? &*trained.ema : nullptr);
}

void Update::after_update() const {
  const Key key =
      Key(context_.experiment.settings().seed) / "after update" / info_.step / info_.round / stage_->name;
  seed_generator(key);
  Call call = make_call(context_.experiment, info_.step);
  call.training = 1;
  call.phase = stage_->name.c_str();
  call.draws = key;
  call.on_all_reduce = [this](const Tensor& tensor, uint32_t reduction) {
    context_.group.all_reduce(tensor, reduction);
  };
  context_.experiment.model().after_update(call);
}

}  // namespace graft::core
