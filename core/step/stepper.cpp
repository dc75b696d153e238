#include "step/stepper.h"

#include "base/log.h"
#include "step/readback.h"
#include "step/update.h"

namespace graft::core {

Stepper::Stepper(const Experiment& experiment, const Group& group)
    : experiment_(&experiment), group_(&group), buffers_(experiment.buffers()) {
  const Settings& settings = experiment.settings();
  for (const auto& [network, optimizer] : experiment.active.optimizers)
    networks_.try_emplace(network, optimizer, experiment.variables(network), group, settings.bucket_bytes);
  // A scale for each stage, since each is checked and skipped on its own.
  const LossScale scale = settings.train.precision == "fp16"
                              ? LossScale(settings.train.loss_scale, settings.train.loss_scale_growth)
                              : LossScale(1, 0);
  for (const Stage& stage : experiment.structure().stages) stages_.emplace(stage.name, StageState{scale});

  require_a_term(experiment.terms());
  buffers_.watch_finite();
}

void Stepper::reload_settings() {
  buffers_ = experiment_->buffers();
  buffers_.watch_finite();
  for (auto& [network, trained] : networks_)
    trained.optimizer.update_settings(experiment_->active.optimizers.at(network));
}

StepResult Stepper::run(int64_t step, const std::vector<Batch>& batches, const StepObserver& observer) {
  StepResult result;
  std::vector<std::vector<MicroBatch>> rounds;
  rounds.reserve(batches.size());
  for (const Batch& batch : batches) rounds.push_back(split_batch(*experiment_, *group_, batch, step));

  const StepContext context{*experiment_, *group_, buffers_, networks_, observer, partly_applied_};
  bool has_agreed = false;
  for (const Stage& stage : experiment_->structure().stages) {
    if (!is_due(step, stage.every)) continue;
    StageState& state = stages_.at(stage.name);
    // A stage that repeats less takes the last batches, so all stages meet on the very last one.
    for (int64_t round = std::ssize(rounds) - stage.repeat; round < std::ssize(rounds); ++round) {
      const FiniteCheck check = Update(context, stage, {step, round}, state.scale.value())
                                    .run(rounds[static_cast<size_t>(round)], result);
      has_agreed = true;
      if (result.flags.abort_step) return result;
      const bool is_scale_overflow = check.only_overflowed && state.scale.value() > 1;
      state.scale.update(/*skipped=*/!check.passed());
      if (check.passed()) {
        state.skipped_in_a_row = state.warnings = 0;
      } else if (const std::string failure = note_skip(step, stage.name, check.non_finite, is_scale_overflow);
                 result.failure.empty()) {
        result.failure = failure;
      }
    }
  }
  if (!has_agreed && observer.flags) result.flags = agree_on(observer.flags(), *group_);  // No stage was due.
  // Rank 0's buffers are the ones that are saved, so all ranks go on from those.
  group_->broadcast({buffers_.persistent().data(), buffers_.persistent().size()});
  partly_applied_ = false;
  return result;
}

std::string Stepper::note_skip(int64_t step, const std::string& stage, const std::string& non_finite,
                               bool is_scale_overflow) {
  StageState& state = stages_.at(stage);
  ++state.skipped;
  ++state.skipped_in_a_row;
  if (is_scale_overflow) {
    log::record("step ", step, ": skipped an update that overflowed; the loss scale of '", stage, "' is now ",
                state.scale.value());
  } else if (++state.warnings <= 3) {
    log::warn("step ", step, ": skipped an update, because ", non_finite, " is not finite.");
  }
  if (state.skipped_in_a_row < experiment_->settings().train.max_skips) return "";
  return str(state.skipped_in_a_row, " updates in a row were skipped, up to step ", step, ", because ",
             non_finite, " is not finite (NaN or infinite)");
}

Values Stepper::gauges(int64_t step) const {
  Values values;
  for (const auto& [network, settings] : experiment_->active.optimizers)
    values["lr/" + network] = settings.rate(step, experiment_->timeline);
  for (const auto& [name, stage] : stages_) {
    if (experiment_->settings().train.precision == "fp16") values["loss_scale/" + name] = stage.scale.value();
    if (stage.skipped > 0) values["skipped/" + name] = static_cast<double>(stage.skipped);
  }
  return values;
}

std::map<std::string, NamedTensors> Stepper::tensors() const {
  std::map<std::string, NamedTensors> files{{model_file, {}}, {optimizer_file, {}}};
  for (const Variable& variable : experiment_->variables())
    files[model_file][variable.full_name()] = variable.tensor;
  for (const auto& [network, trained] : networks_) {
    files[optimizer_file].insert(trained.optimizer.state().begin(), trained.optimizer.state().end());
    if (!trained.ema) continue;
    files[ema_file].merge(trained.ema->averages());
    for (const Variable& variable : experiment_->variables(network))
      files[ema_file].emplace(variable.full_name(), variable.tensor);
  }
  return files;
}

void Stepper::save_state(CheckpointState& state) const {
  for (const auto& [name, stage] : stages_) {
    state.stages[name].skipped = stage.skipped;
    if (experiment_->settings().train.precision == "fp16")
      state.stages[name].loss_scale = {stage.scale.value(), stage.scale.good_updates()};
  }
  for (const auto& [network, trained] : networks_) {
    if (trained.ema) state.ema_updates[network] = trained.ema->updates();
  }
}

void Stepper::restore(const Checkpoint& checkpoint) {
  CheckpointState state = checkpoint.state();
  const TrainSettings& train = experiment_->settings().train;
  // A train.loss_scale that the resume has changed takes effect.
  const bool keeps_scale =
      train.precision == "fp16" && value_at(state.config, "train.loss_scale") == train.loss_scale;
  for (auto& [name, stage] : stages_) {
    const SavedStage& saved = state.stages[name];
    stage.skipped = saved.skipped;
    if (saved.loss_scale && keeps_scale)
      stage.scale.restore(saved.loss_scale->scale, saved.loss_scale->good_updates);
  }

  Arrays moments = checkpoint.read(optimizer_file);
  const Arrays averages = checkpoint.read(ema_file);
  for (auto& [network, trained] : networks_) {
    trained.optimizer.restore(moments);
    if (trained.ema) trained.ema->restore(averages, state.ema_updates[network]);
  }
  if (!moments.empty()) {
    log::warn("the optimizers no longer need ", moments.size(), " saved tensors, such as ",
              moments.begin()->first, ".");
  }
}

}  // namespace graft::core
