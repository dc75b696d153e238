#include "train/update.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/zeros.h>
#include <torch/csrc/autograd/autograd.h>

#include "plugin/fused.h"
#include "plugin/modes.h"
#include "train/device.h"
#include "train/profiler.h"

namespace graft::core {
namespace {

std::vector<Tensor> gradients_of(const Learner& learner) {
  std::vector<Tensor> gradients;
  for (const Tensor& weight : learner.weights) {
    if (weight.grad().defined()) gradients.push_back(weight.grad());
  }
  return gradients;
}

/// It is also the test for overflow: gradients whose squares are not finite would ruin Adam's moments.
Tensor gradient_norm(const Learner& learner) {
  const std::vector<Tensor> gradients = gradients_of(learner);
  return gradients.empty() ? at::zeros({}, run_device()) : total_norm(gradients);
}

}  // namespace

Update::Update(Surroundings around, const Stage& stage, Moment moment, double loss_scale)
    : around_(around), stage_(&stage), moment_(moment), loss_scale_(loss_scale) {
  for (const Phase& phase : stage.phases) learners_[phase.network] = &around_.learners.at(phase.network);
}

Call Update::call_for(MicroBatch& piece, const Phase& phase) const {
  Call call = training_call(around_.experiment, piece, phase, moment_);
  call.on_all_reduce = [this](const Tensor& tensor, uint32_t reduction) {
    const TrainSettings& train = around_.experiment.settings.train;
    if (train.micro_batch_size == 1 && train.batch_size % around_.group.size() != 0) {
      throw InputError(
          "it reduces over the ranks in each micro-batch, so they need equally many: make train.batch_size a "
          "multiple of ",
          around_.group.size(), ", or raise train.micro_batch_size.");
    }
    around_.group.all_reduce(tensor, reduction);
  };
  return call;
}

void Update::replay(MicroBatch& piece) const {
  if (piece.replays.empty()) return;
  const ProfiledPart profiled(moment_.step, stage_->name, "replay");
  const BufferGuard as_now(around_.buffers);
  const PrecisionScope precision({forward_type(around_.experiment.settings.train), loss_scale_});
  for (const Replay& replay : piece.replays) {
    around_.buffers.restore(*replay.buffers);
    Call call = call_for(piece, *replay.phase);
    around_.experiment.run_phase(call, *replay.phase, [](const Term& /*term*/) { return false; });
  }
}

void Update::watch(const std::string& what, const Tensor& value) {
  const auto known = std::ranges::find_if(watched_, [&](const auto& entry) { return entry.first == what; });
  if (known == watched_.end()) {
    watched_.emplace_back(what, value.detach());
  } else {
    known->second = known->second.add(value.detach());
  }
}

void Update::run_phase(MicroBatch& piece, const Phase& phase, bool first, bool last) {
  const Experiment& experiment = around_.experiment;
  const bool may_need_replay = !keeps_carried_ && stage_ != &experiment.structure().stages.back();
  const auto buffers_before =
      may_need_replay ? std::make_shared<const Buffers::Copy>(around_.buffers.copy()) : nullptr;
  const uint64_t writes_before = piece.carried.writes;

  Tensor total;
  {
    const ProfiledPart profiled(moment_.step, phase.name, "forward");
    Call call = call_for(piece, phase);
    call.metrics = &metrics_;
    if (first) call.on_output = around_.observer.on_output;
    const PrecisionScope precision({forward_type(experiment.settings.train), loss_scale_, &gradient_checks_});
    const std::vector<TermValue> terms = experiment.run_phase(
        call, phase, [&](const Term& term) { return term.is_active(moment_.step, experiment.timeline); });
    for (const TermValue& term : terms) watch(str("the loss term '", term.name, "'"), term.value);
    if (!terms.empty()) total = experiment.model.combine(call, terms);
  }
  if (may_need_replay && piece.carried.writes != writes_before)
    piece.replays.push_back({&phase, buffers_before});

  const ProfiledPart profiled(moment_.step, phase.name, "backward");
  Learner& learner = *learners_.at(phase.network);
  const auto same_network = [&](const Phase& other) { return other.network == phase.network; };
  const bool final_pass =
      last && std::none_of(&phase + 1, std::to_address(stage_->phases.end()), same_network);
  if (final_pass) learner.reducer.arm();
  if (total.defined()) watch(str("the total loss of the phase '", phase.name, "'"), total);
  if (total.defined() && !learner.weights.empty()) {
    if (!total.requires_grad()) throw_detached_loss(phase);
    // With `inputs`, autograd neither computes nor accumulates the gradients of other networks.
    torch::autograd::backward({total.mul(piece.share * loss_scale_)}, {}, phase.retain_graph,
                              /*create_graph=*/false, learner.weights);
  }
  if (final_pass) learner.reducer.flush();
}

std::string Update::judge(StepResult& result) {
  const c10::AutoGradMode no_gradients(false);
  watch("a buffer, such as a running statistic", around_.buffers.health());
  watch("a gradient that a plugin took",
        gradient_checks_.empty() ? at::zeros({}, run_device()) : at::stack(gradient_checks_).sum());
  std::vector<Tensor> checks;
  checks.reserve(watched_.size());
  for (const auto& [what, value] : watched_) checks.push_back(value);

  // What the ranks must agree on: [checks that failed, wishes, parameters that were used].
  const auto wishes = (around_.observer.wishes ? around_.observer.wishes() : Wishes()).encode();
  std::vector<float> flags(wishes.begin(), wishes.end());
  std::vector<Tensor> readings;
  for (const auto& [network, learner] : learners_) {
    std::ranges::copy(learner->reducer.finish(), std::back_inserter(flags));
    readings.push_back(gradient_norm(*learner));
  }
  const Tensor joint = at::cat(
      {at::stack(checks).isfinite().logical_not().to(at::kFloat),
       at::from_blob(flags.data(), {std::ssize(flags)}).to(run_device(), at::kFloat, /*non_blocking=*/true)});
  around_.group.all_reduce(joint, GRAFT_REDUCE_MAX);
  for (const Metric& metric : metrics_) readings.push_back(metric.value.to(run_device()));

  const Array numbers = to_array(at::cat({joint, at::stack(readings)}));
  std::span<const float> rest = numbers.as<float>();
  const auto next = [&](size_t count) { return std::exchange(rest, rest.subspan(count)).first(count); };
  const std::span<const float> failed = next(checks.size());
  result.wishes.add(next(wishes.size()));
  for (const auto& [network, learner] : learners_)
    learner->reducer.drop_unused(next(around_.group.size() > 1 ? learner->weights.size() : 0));
  for (const auto& [network, learner] : learners_) norms_[network] = next(1)[0] / loss_scale_;

  if (const auto culprit = std::ranges::find(failed, 1.0F); culprit != failed.end()) {
    only_overflowed_ = failed.back() != 0;
    return watched_[static_cast<size_t>(culprit - failed.begin())].first;
  }
  for (const auto& [network, norm] : norms_) {
    only_overflowed_ = !std::isfinite(norm);
    if (only_overflowed_) return str("the gradient of '", network, "' from ", terms_training(network));
  }
  if (result.wishes.abandon) return "";
  for (const Metric& metric : metrics_) result.metrics.add(metric.name, next(1)[0], metric.weight);
  for (const auto& [network, norm] : norms_) result.metrics.add("grad_norm/" + network, norm);
  return "";
}

std::string Update::terms_training(const std::string& network) const {
  std::vector<std::string> names;
  for (const Term& term : around_.experiment.terms) {
    const auto phase = std::ranges::find(stage_->phases, term.slot.phase, &Phase::name);
    if (phase != stage_->phases.end() && phase->network == network &&
        term.is_active(moment_.step, around_.experiment.timeline))
      names.push_back("'" + term.name + "'");
  }
  return str(names.size() == 1 ? "the loss term " : "the loss terms ", join(names));
}

void Update::apply(Learner& learner, double norm) const {
  if (gradients_of(learner).empty()) return;
  if (const auto& show = around_.observer.on_gradient) {
    for (const Variable& parameter : learner.optimizer.parameters()) {
      if (parameter.tensor.grad().defined()) show(parameter, parameter.tensor.grad().div(loss_scale_));
    }
  }
  // One factor both unscales and clips.
  const OptimizerSettings& settings = learner.optimizer.settings();
  const double factor =
      (settings.clip_norm > 0 ? std::min(1.0, settings.clip_norm / (norm + 1e-6)) : 1) / loss_scale_;
  learner.optimizer.step(settings.rate(moment_.step, around_.experiment.timeline), factor,
                         learner.ema ? &*learner.ema : nullptr);
}

void Update::finish() const {
  const c10::AutoGradMode no_gradients(false);
  for (const auto& [network, learner] : learners_) apply(*learner, norms_.at(network));

  const Key key =
      Key(around_.experiment.settings.seed) / "after update" / moment_.step / moment_.round / stage_->name;
  seed_generator(key);
  Call call = around_.experiment.new_call(moment_.step);
  call.training = 1;
  call.phase = stage_->name.c_str();
  call.draws = key;
  call.on_all_reduce = [this](const Tensor& tensor, uint32_t reduction) {
    around_.group.all_reduce(tensor, reduction);
  };
  around_.experiment.model.after_update(call);
}

std::string Update::run(std::vector<MicroBatch>& pieces, StepResult& result) {
  // Keeping the graphs of several micro-batches would take the memory that splitting was to save.
  // All ranks choose alike, since a replay repeats the plugin's collectives.
  const TrainSettings& train = around_.experiment.settings.train;
  keeps_carried_ = train.micro_batch_size == 0 ||
                   train.micro_batch_size >= share_of(train.batch_size, 0, around_.group.size()).count;
  const Buffers::Copy buffers_before = around_.buffers.copy();
  for (MicroBatch& piece : pieces) {
    replay(piece);
    for (const Phase& phase : stage_->phases)
      run_phase(piece, phase, &piece == &pieces.front(), &piece == &pieces.back());
    if (!keeps_carried_) piece.carried = {};
  }

  const ProfiledPart profiled(moment_.step, stage_->name, "update");
  std::string culprit = judge(result);
  if (culprit.empty() && !result.wishes.abandon) {
    finish();
  } else {
    around_.buffers.restore(buffers_before);
  }
  for (const auto& [network, learner] : learners_) {
    for (const Tensor& weight : learner->weights) weight.mutable_grad().reset();
  }
  return culprit;
}

}  // namespace graft::core
