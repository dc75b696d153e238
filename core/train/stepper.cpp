#include "train/stepper.h"

#include "base/log.h"
#include "train/update.h"

namespace graft::core {

std::array<float, 5> Wishes::encode() const {
  return {static_cast<float>(signal), save ? 1.0F : 0, out_of_time ? 1.0F : 0, abandon ? 1.0F : 0,
          requests ? 1.0F : 0};
}

void Wishes::add(std::span<const float> encoded) {
  signal = std::max(signal, static_cast<int>(encoded[0]));
  save = save || encoded[1] != 0;
  out_of_time = out_of_time || encoded[2] != 0;
  abandon = abandon || encoded[3] != 0;
  requests = requests || encoded[4] != 0;
}

Stepper::Stepper(const Experiment& experiment, const Group& group)
    : experiment_(&experiment), group_(&group), buffers_(experiment.buffers()) {
  const Settings& settings = experiment.settings;
  for (const auto& [network, optimizer] : experiment.optimizers)
    learners_.try_emplace(network, optimizer, experiment.variables(network), group, settings.bucket_bytes);
  // A scale for each stage, since each has a verdict of its own.
  const LossScale scale = settings.train.precision == "fp16"
                              ? LossScale(settings.train.loss_scale, settings.train.loss_scale_growth)
                              : LossScale(1, 0);
  for (const Stage& stage : experiment.structure().stages) stages_.emplace(stage.name, StageState{scale});

  require_a_term(experiment.terms);
  buffers_.watch_health();
}

void Stepper::follow_revision() {
  buffers_ = experiment_->buffers();
  buffers_.watch_health();
  for (auto& [network, learner] : learners_) learner.optimizer.retune(experiment_->optimizers.at(network));
}

StepResult Stepper::step(int64_t step, const std::vector<Batch>& batches, const StepObserver& observer) {
  const Buffers::Copy before = buffers_.copy();
  try {
    StepResult result = run_stages(step, batches, observer);
    partly_applied_ = false;
    return result;
  } catch (const std::exception&) {
    buffers_.restore(before);
    throw;
  }
}

StepResult Stepper::run_stages(int64_t step, const std::vector<Batch>& batches,
                               const StepObserver& observer) {
  StepResult result;
  std::vector<std::vector<MicroBatch>> rounds;
  rounds.reserve(batches.size());
  for (const Batch& batch : batches) rounds.push_back(split_batch(*experiment_, *group_, batch, step));

  for (const Stage& stage : experiment_->structure().stages) {
    StageState& state = stages_.at(stage.name);
    // A stage that repeats less takes the last batches, so all stages meet on the very last one.
    for (int64_t round = std::ssize(rounds) - stage.repeat;
         round < std::ssize(rounds) && is_due(step, stage.every); ++round) {
      Update update({*experiment_, *group_, buffers_, learners_, observer}, stage, {step, round},
                    state.scale.value());
      const std::string culprit = update.run(rounds[static_cast<size_t>(round)], result);
      if (result.wishes.abandon) return result;
      const bool routine = update.only_overflowed() && state.scale.value() > 1;
      state.scale.update(!culprit.empty());
      state.streak = culprit.empty() ? 0 : state.streak + 1;
      partly_applied_ = partly_applied_ || culprit.empty();
      if (culprit.empty()) continue;

      ++state.skipped;
      if (routine) {
        log::record(str("step ", step, ": skipped an update that overflowed; the loss scale of '", stage.name,
                        "' is now ", state.scale.value()));
      } else if (state.streak <= 3) {
        log::warn("step ", step, ": skipped an update, because ", culprit, " is not finite.");
      }
      if (state.streak >= experiment_->settings.train.max_skips && result.failure.empty()) {
        result.failure = str(state.streak, " updates in a row were skipped, up to step ", step, ", because ",
                             culprit, " is not finite (NaN or infinite)");
      }
    }
  }
  // Rank 0's are the ones that are saved, so all go on from those.
  group_->broadcast(buffers_.lasting());
  return result;
}

Values Stepper::gauges(int64_t step) const {
  Values values;
  for (const auto& [network, settings] : experiment_->optimizers)
    values["lr/" + network] = settings.rate(step, experiment_->timeline);
  for (const auto& [name, stage] : stages_) {
    if (experiment_->settings.train.precision == "fp16") values["loss_scale/" + name] = stage.scale.value();
    if (stage.skipped > 0) values["skipped/" + name] = static_cast<double>(stage.skipped);
  }
  return values;
}

std::map<std::string, NamedTensors> Stepper::tensors() const {
  std::map<std::string, NamedTensors> files{{model_file, {}}, {optimizer_file, {}}};
  for (const Variable& variable : experiment_->variables())
    files[model_file][variable.full_name()] = variable.tensor;
  for (const auto& [network, learner] : learners_) {
    files[optimizer_file].insert(learner.optimizer.state().begin(), learner.optimizer.state().end());
    if (!learner.ema) continue;
    files[ema_file].merge(learner.ema->averages());
    for (const Variable& variable : experiment_->variables(network))
      files[ema_file].emplace(variable.full_name(), variable.tensor);
  }
  return files;
}

Json Stepper::state() const {
  Json state = {{"stages", Json::object()}, {"ema_updates", Json::object()}};
  for (const auto& [name, stage] : stages_) {
    state["stages"][name] = {{"skipped", stage.skipped}};
    if (experiment_->settings.train.precision == "fp16")
      state["stages"][name]["loss_scale"] = stage.scale.save();
  }
  for (const auto& [network, learner] : learners_) {
    if (learner.ema) state["ema_updates"][network] = learner.ema->updates();
  }
  return state;
}

void Stepper::restore(const Checkpoint& checkpoint) {
  const Json& state = checkpoint.state();
  const Json& before = state.at("config").at("train");
  const TrainSettings& train = experiment_->settings.train;
  for (auto& [name, stage] : stages_) {
    const Json saved = state.at("stages").value(name, Json::object());
    stage.skipped = saved.value("skipped", int64_t{0});
    // A train.loss_scale that the resume has changed takes effect.
    if (saved.contains("loss_scale") && train.precision == "fp16" &&
        before.at("loss_scale") == train.loss_scale)
      stage.scale.restore(saved["loss_scale"]);
  }

  Arrays moments = checkpoint.read(optimizer_file);
  const Arrays averages = checkpoint.read(ema_file);
  for (auto& [network, learner] : learners_) {
    learner.optimizer.restore(moments);
    if (learner.ema) learner.ema->restore(averages, state.at("ema_updates").value(network, int64_t{0}));
  }
  if (!moments.empty()) {
    log::warn("the optimizers no longer need ", moments.size(), " saved tensors, such as ",
              moments.begin()->first, ".");
  }
}

}  // namespace graft::core
