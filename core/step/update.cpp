#include "step/update.h"

#include <ATen/ops/ones.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/zeros.h>
#include <torch/csrc/autograd/autograd.h>

#include "runtime/device.h"
#include "runtime/pass.h"
#include "runtime/profiler.h"
#include "runtime/recompute.h"
#include "step/anomaly_detector.h"
#include "step/optimizer_step.h"

namespace graft::core {
namespace {

/// A collective in each micro-batch needs equally many of those on all ranks.
void require_equal_counts(const StepState& state) {
  const TrainSettings& train = state.experiment.settings().train;
  if (train.micro_batch_size != 1 || train.batch_size % state.group.size() == 0) return;
  throw InputError(
      "it reduces over the ranks in each micro-batch, so they need equally many: make train.batch_size a "
      "multiple of ",
      state.group.size(), ", or raise train.micro_batch_size.");
}

/// The modes of a forward pass.
struct ForwardScope {
  ForwardScope(const StepState& state, const Call& call, const Precision& its_precision)
      : precision(its_precision),
        sync(state.experiment.settings().train.sync_batch_norm ? call.sum_over_ranks : SumOverRanks()),
        regions(state.experiment.settings().train.recompute, state.buffers.all()) {}

  PrecisionScope precision;
  BatchNormSync sync;
  RecomputeScope regions;
};

}  // namespace

Update::Update(StepState& state, const Stage& stage, int64_t round)
    : state_(&state), stage_(&stage), round_(round) {
  for (const Phase& phase : stage.phases) networks_[phase.network] = &state.networks.at(phase.network);
  // A copy, since a graph that a later stage goes through may have saved it.
  if (state.loss_scales.contains(stage.name)) loss_scale_ = state.loss_scales.at(stage.name).tensor().clone();
}

void Update::run(std::vector<MicroBatch>& micro_batches) {
  StepState& state = *state_;
  on_host([&state] { state.rollback.begin(state.buffers.all()); });
  accumulate_gradients(micro_batches);

  const ProfiledPart profiled(current_pass().step, stage_->name, "update");
  const c10::AutoGradMode no_gradients(false);
  std::vector<Gradients> gradients = collect_gradients(state, networks_);
  std::vector<Tensor> norms;
  std::ranges::transform(gradients, std::back_inserter(norms), &Gradients::norm);
  const Tensor skip = check_finite(norms);
  AnomalyDetector* const anomalies = current_pass().is_trial ? nullptr : state.anomalies;
  if (anomalies != nullptr) anomalies->check_update(state.readbacks.back().read(), must_be_finite_);
  on_host_unless_trial([&state, stage = stage_, gradients = std::move(gradients), scale = loss_scale_, skip] {
    std::optional<Rewatched> watched;
    if (state.anomalies != nullptr) watched.emplace();
    for (const Gradients& each : gradients) optimizer_step(state, each, scale, skip);
    if (scale.defined()) state.loss_scales.at(stage->name).update(skip);
  });

  on_host([&state, skip, parameters = after_update(skip)] {
    for (const Rollback::Saved& saved : parameters) state.rollback.add(saved);
    if (current_pass().is_trial) {
      std::ranges::move(state.rollback.values(), std::back_inserter(state.trial_results));
      state.rollback.restore();
    } else {
      state.rollback.restore_if(skip);
    }
  });
  if (anomalies != nullptr) anomalies->check_weights();
}

void Update::accumulate_gradients(std::vector<MicroBatch>& micro_batches) {
  // Keeping the graphs of several micro-batches would take the memory that splitting was to save.
  // All ranks choose alike, since recomputing repeats the plugin's collectives.
  const TrainSettings& train = state_->experiment.settings().train;
  keeps_carried_ = train.micro_batch_size == 0 ||
                   train.micro_batch_size >= shard_of(train.batch_size, 0, state_->group.size()).count;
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
  Call call = training_call(state_->experiment, state_->networks, micro_batch, phase, round_);
  connect_ranks(call, state_->group, micro_batch.gathered);
  if (state_->group.size() == 1) return call;
  call.on_all_reduce = [state = state_, reduce = call.on_all_reduce](const Tensor& tensor,
                                                                     uint32_t reduction) {
    require_equal_counts(*state);
    reduce(tensor, reduction);
  };
  call.sum_over_ranks = [state = state_, sum = call.sum_over_ranks](const Tensor& tensor) {
    require_equal_counts(*state);
    state->backward_has_collectives = state->backward_has_collectives || c10::GradMode::is_enabled();
    return sum(tensor);
  };
  return call;
}

Precision Update::precision(std::vector<Tensor>* gradient_checks) const {
  return {state_->experiment.forward_type(), loss_scale_, gradient_checks, state_->channels_last};
}

void Update::recompute_carried(MicroBatch& micro_batch) const {
  if (micro_batch.recomputations.empty()) return;
  const ProfiledPart profiled(current_pass().step, stage_->name, "replay");
  const BufferGuard as_now(state_->buffers);
  for (const auto& [phase, buffers] : micro_batch.recomputations) {
    state_->buffers.restore(*buffers);
    Call call = call_for(micro_batch, *phase);
    const ForwardScope scope(*state_, call, precision(nullptr));
    compute_terms(state_->experiment, call, *phase, [](const Term& /*term*/) { return false; });
  }
}

Tensor Update::forward(MicroBatch& micro_batch, const Phase& phase, bool is_first) {
  const Experiment& experiment = state_->experiment;
  const bool may_recompute = !keeps_carried_ && stage_ != &experiment.structure().stages.back();
  const auto buffers_before =
      may_recompute ? std::make_shared<const Buffers::Copy>(state_->buffers.copy()) : nullptr;
  const uint64_t writes_before = micro_batch.carried.writes;

  const ProfiledPart profiled(current_pass().step, phase.name, "forward");
  Call call = call_for(micro_batch, phase);
  call.metrics = &metrics_;
  if (is_first && !current_pass().is_trial) call.on_output = state_->observer.on_output;
  const ForwardScope scope(*state_, call, precision(&gradient_checks_));
  const std::vector<TermValue> terms = compute_terms(experiment, call, phase, [&](const Term& term) {
    return term.is_active(current_pass().step, experiment.timeline);
  });
  for (const TermValue& term : terms) require_finite(str("the loss term '", term.name, "'"), term.value);
  Tensor loss = terms.empty() ? Tensor() : experiment.model().combine(call, terms);

  if (may_recompute && micro_batch.carried.writes != writes_before)
    micro_batch.recomputations.push_back({&phase, buffers_before});
  state_->has_regions = state_->has_regions || scope.regions.has_met_a_region();
  return loss;
}

void Update::backward(const Tensor& loss, const MicroBatch& micro_batch, const Phase& phase, bool is_last) {
  const ProfiledPart profiled(current_pass().step, phase.name, "backward");
  TrainedNetwork& trained = *networks_.at(phase.network);
  const auto same_network = [&](const Phase& other) { return other.network == phase.network; };
  const bool is_final_pass =
      is_last && std::none_of(&phase + 1, std::to_address(stage_->phases.end()), same_network);
  // A parameter that only some ranks use would put the buckets in another order among the pass's own
  // collectives.
  const bool overlaps = is_final_pass && !state_->backward_has_collectives;
  if (overlaps) trained.reducer.arm();
  if (loss.defined()) require_finite(str("the total loss of the phase '", phase.name, "'"), loss);
  if (loss.defined() && !trained.weights.empty()) {
    if (!loss.requires_grad()) throw_detached_loss(phase);
    const Tensor weighted = loss_scale_.defined()
                                ? loss.mul(loss_scale_.to(at::kDouble).mul_(micro_batch.share).to(at::kFloat))
                                : loss.mul(micro_batch.share);
    // With `inputs`, autograd neither computes nor accumulates the gradients of other networks.
    torch::autograd::backward({weighted}, {}, phase.retain_graph, /*create_graph=*/false, trained.weights);
  }
  if (is_final_pass && !overlaps) trained.reducer.arm();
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

Tensor Update::check_finite(const std::vector<Tensor>& gradient_norms) {
  const auto layout = std::make_shared<ReadbackLayout>(stage_->name);
  require_finite("a buffer, such as a running statistic", state_->buffers.largest_magnitude());
  require_finite("a gradient that a plugin took",
                 gradient_checks_.empty() ? at::zeros({}, run_device()) : at::stack(gradient_checks_).sum());
  for (size_t i = 0; const auto& [network, trained] : networks_) {
    require_finite(str("the gradient of '", network, "' from ", terms_training(network)),
                   gradient_norms[i++]);
    layout->networks.push_back(network);
  }

  std::vector<Tensor> scalars;
  for (const auto& [what, value] : must_be_finite_) {
    layout->checks.push_back(what);
    scalars.push_back(value.to(run_device()));
  }
  scalars.insert(scalars.end(), gradient_norms.begin(), gradient_norms.end());
  for (const Metric& metric : metrics_) {
    layout->metrics.emplace_back(metric.name, metric.weight);
    scalars.push_back(metric.value.to(run_device()));
  }
  scalars.push_back(loss_scale_.defined() ? loss_scale_ : at::ones({}, run_device()));
  const Tensor numbers = at::stack(scalars);

  // Times 0, they are 0 or NaN, and so is their sum.
  const Tensor checks = numbers.narrow(0, 0, std::ssize(must_be_finite_)).mul_(0);
  if (const Group& group = state_->group; group.size() > 1)
    on_host_unless_trial([&group, checks] { group.all_reduce(checks, GRAFT_REDUCE_SUM); });
  Tensor skip = checks.sum().nan_to_num_(1);
  on_host([state = state_, layout, numbers] {
    if (current_pass().is_trial) {
      state->trial_results.push_back(numbers.slice(0, 0, -1).clone());
    } else {
      state->readbacks.emplace_back(layout, numbers);
    }
  });
  return skip;
}

std::string Update::terms_training(const std::string& network) const {
  std::vector<std::string> names;
  for (const Term& term : state_->experiment.terms()) {
    const auto phase = std::ranges::find(stage_->phases, term.slot.phase, &Phase::name);
    if (phase != stage_->phases.end() && phase->network == network &&
        term.is_active(current_pass().step, state_->experiment.timeline))
      names.push_back("'" + term.name + "'");
  }
  return str(names.size() == 1 ? "the loss term " : "the loss terms ", join(names));
}

std::vector<Rollback::Saved> Update::after_update(const Tensor& skip) const {
  const Experiment& experiment = state_->experiment;
  if (!experiment.model().has_after_update()) return {};
  std::optional<ParameterBackup> backup;
  if (!skip.is_cpu() || is_recording() || current_pass().is_trial) {
    backup.emplace(state_->variables);
  } else if (skip.item<bool>()) {
    return {};
  }

  const auto key = [seed = experiment.settings().seed, round = round_, stage = stage_] {
    return Key(seed) / "after update" / current_pass().step / round / stage->name;
  };
  on_host([key] { seed_generator(key()); });
  Call call = make_call(experiment, current_pass().shown_step);
  call.training = 1;
  call.phase = stage_->name.c_str();
  call.draws_of_pass = key;
  connect_ranks(call, state_->group, {});
  call.on_all_reduce = [&backup, reduce = call.on_all_reduce](const Tensor& tensor, uint32_t reduction) {
    if (backup) backup->before_write(tensor);
    if (reduce) reduce(tensor, reduction);
  };
  experiment.model().after_update(call);
  return backup ? backup->copies : std::vector<Rollback::Saved>();
}

}  // namespace graft::core
