#include "train/saving/checkpointer.h"

#include "base/log.h"
#include "tensor/errors.h"

namespace graft::core {

Checkpointer::Checkpointer(RunContext& context, const Stepper& stepper, MetricsLog& metrics,
                           std::function<LiveState()> collect)
    : plan(context.experiment.settings(), context.experiment.timeline, context.validation_interval()),
      context_(&context),
      stepper_(&stepper),
      metrics_(&metrics),
      collect_(std::move(collect)),
      saver_(context.folder.checkpoints()) {}

void Checkpointer::restore(const Checkpoint& checkpoint, std::vector<int64_t> existing) {
  const CheckpointState& state = checkpoint.state();
  is_saved_ = std::ranges::count(existing, state.step) > 0;
  needs_initial_save_ = state.reported && !is_saved_;

  Json changed = differences(config_in_effect(checkpoint), context_->experiment.active.in_effect);
  if (state.val_data) {
    const std::string hash = context_->experiment.val_hash();
    if (*state.val_data != hash) changed["data.val"] = {{"from", *state.val_data}, {"to", hash}};
  }
  existing.push_back(state.step);
  plan.restore(state.ranking, state.step, existing, changed);

  // Unless the metrics are others now, a wrong name need not wait for the next validation.
  const bool has_same_metrics = std::ranges::none_of(keys_of(changed), [](const std::string& key) {
    return std::ranges::count(split("model losses metrics data", ' '), split(key, '.').front()) > 0;
  });
  if (has_same_metrics && !state.validation.empty()) plan.early_stopping().require_metric(state.validation);
}

void Checkpointer::apply_retention(int64_t step) const {
  if (is_saved_) context_->folder.checkpoints().retain(plan.retention(step));
}

bool Checkpointer::timer_is_due() const {
  const Length& every = context_->experiment.settings().checkpoint.every;
  return every.is_time() && every.amount > 0 && since_save_.seconds() >= every.amount;
}

void Checkpointer::save_if_due(int64_t step, const LoopControl& control) {
  saver_.check();
  if (is_saved_ || !(plan.wants(step) || control.flags.save || control.must_stop() || needs_initial_save_))
    return;
  metrics_->gather();
  since_save_.lap();
  is_saved_ = true;
  needs_initial_save_ = false;
  NamedTensors shards = stepper_->collect_shards();
  if (!context_->group.is_main()) return;
  write(std::move(shards), [context = context_] {
    context->check_folder();
    context->reporter.sync();
  });
}

void Checkpointer::write(NamedTensors shards, std::function<void()> before_write) {
  LiveState live = collect_();
  live.files[optimizer_file].merge(shards);
  live.state.ranking = plan.save();
  const int64_t step = live.state.step;
  saver_.save(std::move(live.state), live.files, plan.retention(step), std::move(before_write));
  log::record("saving step ", step);
}

void Checkpointer::wait() {
  context_->group.on_main([&] { saver_.wait(); });
}

bool Checkpointer::save_after_failure(int64_t step, const std::exception_ptr& failure) {
  const bool has_all_state = !stepper_->is_sharded() || context_->group.is_shared(failure);
  NamedTensors shards = has_all_state ? stepper_->collect_shards() : NamedTensors();
  if (!context_->group.is_main()) return false;
  try {
    saver_.wait();
  } catch (const std::exception& error) {
    log::record(describe(error));  // The save below takes its place.
  }
  RunFolder& run = context_->folder;
  if (const std::optional<FolderWatch>& watch = context_->watch; watch && watch->has_moved()) {
    run.path = watch->location();
    saver_ = Saver(run.checkpoints());
    run.checkpoints().recover();
  }
  const fs::path path = run.checkpoints().path_of(step);
  const bool is_missing = step > 0 && !fs::exists(path);
  if (is_missing && !has_all_state) {
    log::warn("step ", step,
              " cannot be saved without the other ranks' optimizer state, so a resume goes on from the last "
              "checkpoint.");
    return false;
  }
  if (is_missing) {
    metrics_->gather_alone();
    write(std::move(shards), {});
    saver_.wait();
  }
  if (fs::exists(path)) log::info("the state after step ", step, " is saved in ", path);
  return is_missing;
}

}  // namespace graft::core
