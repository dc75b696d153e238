#include "train/trainer.h"

#include "base/log.h"
#include "tensor/errors.h"
#include "train/evaluation.h"

namespace graft::core {

Trainer::Trainer(Experiment& experiment, const Group& group, RunFolder folder, LaunchRecord launch,
                 const Stopwatch& since_start)
    : context_{experiment, group, std::move(folder)},
      launch_(std::move(launch)),
      since_start_(since_start),
      batches_(experiment),
      stepper_(experiment, group),
      metrics_(context_, stepper_),
      checkpointer_(context_, stepper_, metrics_, [this] { return collect_state(); }),
      changes_(context_, stepper_, batches_, checkpointer_) {}

// A stop, or a failure between steps, is noted in `control_`; the next turn then saves and leaves. An
// exception from within a step goes to handle_failure() instead.
void Trainer::loop() {
  batches_.start(step_);
  for (;;) {
    settle_step();
    if (is_finished() || control_.must_stop()) break;
    next_step();
  }
  control_.throw_if_failed(context_.group);
}

void Trainer::settle_step() {
  evaluate_and_log();  // Step 0 only validates. A resumed run first makes up what its stop cut short.
  checkpointer_.save_if_due(step_, control_);
}

void Trainer::next_step() {
  changes_.apply_due(step_ + 1, control_);  // Planned changes, and those of `graft set`.
  if (!control_.failure) train_step();
}

void Trainer::evaluate_and_log() {
  if (reported_) return;
  Values line;
  if (evaluation_is_due(context_, step_)) {
    if (control_.must_stop_now()) return;
    metrics_.gather();  // If the validation fails, rank 0 saves without the others.
    Evaluation evaluation;
    try {
      evaluation = run_evaluation(context_, stepper_.networks(), step_,
                                  std::bind_front(&Trainer::note_validation, this));
    } catch (const Interrupted&) {
      control_.note_interruption(context_.group);
      return;
    }
    if (evaluation.validation) {
      validation_ = *evaluation.validation;
      line = validation_.metrics;
      line["perf/validation_seconds"] = evaluation.validation_seconds;
    }
  }
  metrics_.write_if_due(step_, batches_.position().epoch, line, [&] {
    Values gauges = stepper_.gauges(step_);
    const double bad =
        context_.group.all_reduce(static_cast<double>(batches_.bad_sample_count()), GRAFT_REDUCE_MAX);
    if (bad > 0) gauges["data/bad_samples"] = bad;
    return gauges;
  });
  reported_ = true;
  // A checkpoint that a stop made of this step lacks the report and the ranking.
  checkpointer_.mark_unsaved();
}

void Trainer::note_validation(const Validation& validation) {
  checkpointer_.plan.note_validation(step_, validation.metrics, validation.higher_is_better);
  context_.ends_early = checkpointer_.plan.early_stopping().is_out_of_patience();
}

bool Trainer::is_finished() const {
  return reported_ && context_.is_last(step_) &&
         (context_.ends_early || !changes_.changes_length_at(step_ + 1));
}

void Trainer::average() {
  const std::vector<int64_t> steps = context_.group.on_main(
      [&] { return checkpointer_.plan.to_average(step_, context_.folder.checkpoints().steps()); });
  try {
    average_at_end(context_, step_, steps, validation_.metrics);
  } catch (const Interrupted&) {
    control_.note_interruption(context_.group);
  }
}

void Trainer::train_step() {
  const bool is_alone = context_.group.size() == 1;
  Stopwatch watch;
  const StepBatches data = batches_.next();
  // With other ranks, one whose data has failed still enters the step, where its flags abort it for all.
  control_.failure = data.failure;
  if (control_.failure && is_alone) return;
  const double data_seconds = watch.lap();

  const StepResult result = stepper_.run(
      step_ + 1, data.batches,
      {.flags = [this] { return local_flags(); }, .on_gradient = metrics_.gradient_observer(step_ + 1)});
  control_.flags = result.flags;
  if (control_.flags.abort_step) return;
  if (is_alone) control_.flags.merge(local_flags());  // One rank can act on its newest flags at once.
  if (!result.failure.empty()) control_.failure = std::make_exception_ptr(Error(result.failure));

  ++step_;
  batches_.advance();
  reported_ = false;
  validation_ = {};
  checkpointer_.mark_unsaved();
  metrics_.add({data_seconds, watch.lap()});
}

ControlFlags Trainer::local_flags() const {
  const double max_time = context_.experiment.settings().train.max_time;
  return {.signal = context_.pending_stop(),
          .save = take_save_request() || checkpointer_.timer_is_due(),
          .out_of_time = max_time > 0 && since_start_.seconds() >= max_time,
          .abort_step = control_.failure != nullptr,
          .has_requests = changes_.has_requests()};
}

LiveState Trainer::collect_state() {
  Experiment& experiment = context_.experiment;
  const ModelSetup& setup = experiment.setup;
  CheckpointState state{.step = step_,
                        .graft = version(),
                        .position = {batches_.position().epoch, batches_.position().offset},
                        .world_size = experiment.world_size,
                        .threads = experiment.hardware.threads,
                        .reported = reported_,
                        .validation = validation_.metrics,
                        .higher_is_better = validation_.higher_is_better,
                        .val_data = experiment.val_hash(),
                        .means = metrics_.means(),
                        .plugins = experiment.plugin_records(),
                        .plugin_path = {setup.plugin_path.begin(), setup.plugin_path.end()},
                        .launch = launch_,
                        .config = experiment.saved_config(),
                        .data = experiment.data_description(),
                        .in_effect = experiment.changes.empty() ? Json() : experiment.active.in_effect,
                        .opened = setup.frozen.records()};
  stepper_.save_state(state);

  std::map<std::string, NamedTensors> files = stepper_.tensors();
  if (!state.opened.empty()) files[opened_file] = setup.frozen.tensors();
  if (const Arrays& kept = setup.model.kept_files(); !kept.empty()) files[kept_file] = to_tensors(kept);
  if (const Arrays& fingerprints = experiment.data.fingerprints(); !fingerprints.empty())
    files[data_file] = to_tensors(fingerprints);
  return {std::move(state), std::move(files)};
}

void Trainer::restore(const Checkpoint& checkpoint, const std::vector<int64_t>& existing) {
  const CheckpointState& state = checkpoint.state();
  step_ = state.step;
  reported_ = state.reported;
  validation_ = {state.validation, state.higher_is_better};
  batches_.seek({state.position.epoch, state.position.offset});
  metrics_.restore(state.means);
  stepper_.restore(checkpoint);
  checkpointer_.restore(checkpoint, existing);
  context_.ends_early = checkpointer_.plan.early_stopping().is_out_of_patience();
}

TrainOutcome Trainer::run(const fs::path& backup_path, ProgressDisplay* display) {
  begin(backup_path, display);
  or_fail([&] { loop(); });
  return end();
}

void Trainer::begin(const fs::path& backup_path, ProgressDisplay* display) {
  if (!context_.group.is_main()) return;
  context_.reporter.open_sinks({.start = {step_, context_.experiment.timeline.total_steps},
                                .last_reported_step = reported_ ? step_ : step_ - 1,
                                .backup_path = backup_path,
                                .tensorboard = context_.experiment.settings().tensorboard,
                                .reporter_timeout = context_.experiment.settings().reporter_timeout,
                                .display = display});
  context_.update_reporters(step_);
  context_.watch.emplace(context_.folder.path);
  context_.stop_listener.emplace(context_.folder);
  changes_.listen();
  checkpointer_.apply_retention(step_);
}

TrainOutcome Trainer::end() {
  or_fail([&] {
    checkpointer_.wait();
    if (is_finished()) average();
  });
  if (const StepGraphs& graphs = stepper_.graphs(); graphs.replayed_steps() > 0)
    log::info("replayed ", graphs.replayed_steps(), " steps, the last as ", graphs.summary());
  const bool finished = is_finished() && !control_.interrupted;
  const bool is_early = finished && step_ < context_.experiment.timeline.total_steps;
  const std::string early_end =
      is_early ? "stopped early, because " + checkpointer_.plan.early_stopping().reason() : "";
  context_.reporter.finish(step_, finished ? "finished" : "stopped", early_end);
  return {finished,  finished ? 0 : control_.flags.signal,
          step_,     context_.reporter.latest_samples(),
          early_end, checkpointer_.plan.save()};
}

void Trainer::begin_stepping(const fs::path& backup_path) {
  begin(backup_path, nullptr);
  batches_.load_on_demand();
  batches_.start(step_);
}

void Trainer::take_step(std::vector<Batch> batches) {
  context_.experiment.data.given_batches = std::move(batches);
  control_.flags.has_requests = changes_.has_requests();  // Some may have come since the last step.
  next_step();
  settle_step();
  control_.throw_if_failed(context_.group);
}

void Trainer::save_now() {
  checkpointer_.save_if_due(step_, {.flags = {.save = true}});
  checkpointer_.wait();
}

int64_t Trainer::total_steps() {
  Experiment& experiment = context_.experiment;
  if (!changes_.changes_length_at(step_ + 1)) return experiment.timeline.total_steps;
  const auto due = std::ranges::equal_range(experiment.changes, step_ + 1, {}, &Change::step);
  return experiment.timeline.steps(experiment.settings_after(due).settings.train.steps);
}

std::string Trainer::why_over() const {
  if (control_.flags.out_of_time) return "train.max_time is up";
  if (control_.must_stop()) return "`graft stop` has stopped the run";
  if (!is_finished()) return "";
  if (context_.ends_early)
    return "the run has stopped early, because " + checkpointer_.plan.early_stopping().reason();
  return str("the run has done its ", step_, " steps; set a higher train.steps to go on");
}

Values Trainer::latest_metrics() {
  Values values = validation_.metrics;
  values.merge(Values(metrics_.latest()));
  return values;
}

void Trainer::or_fail(const std::function<void()>& work) {
  try {
    work();
  } catch (const std::exception& error) {
    handle_failure(error);
    throw;
  }
}

void Trainer::handle_failure(const std::exception& error) {
  try {
    if (checkpointer_.save_after_failure(step_, std::current_exception()) && stepper_.is_partly_applied()) {
      log::warn("some updates of step ", step_ + 1,
                " were already made, so a resume will differ from an unbroken run.");
    }
  } catch (const std::exception& second) {
    if (describe(second) != describe(error)) log::warn(describe(second));
  }
  if (context_.group.is_main()) context_.reporter.finish(step_, "failed", describe(error));
}

}  // namespace graft::core
