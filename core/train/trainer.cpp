#include "train/trainer.h"

#include "base/hash.h"
#include "base/log.h"
#include "eval/average.h"
#include "runtime/signals.h"

namespace graft::core {
namespace {

DataOrder order_for(Experiment& experiment, const Group& group) {
  const int64_t size = experiment.data.train().size();
  const int64_t batch = experiment.settings().train.batch_size;
  if (batch > size) {
    throw InputError("data.train has ", size, " samples, too few for one batch of ", batch,
                     "; lower train.batch_size");
  }
  if (batch < group.size()) {
    throw InputError("train.batch_size is ", batch, ", which leaves some of the ", group.size(),
                     " ranks without a sample");
  }
  return {Key(experiment.settings().seed), size, batch, experiment.data.loader.shuffle};
}

Histogram histogram_of(const Tensor& values) {
  constexpr int64_t bins = 30;
  const Tensor wide = values.to(at::kDouble);
  Histogram histogram{wide.min().item<double>(),
                      wide.max().item<double>(),
                      wide.sum().item<double>(),
                      wide.square().sum().item<double>(),
                      {}};
  const Array counts =
      to_array(wide.cpu().histc(histogram.min < histogram.max ? bins : 1, histogram.min, histogram.max));
  histogram.counts.assign(counts.as<double>().begin(), counts.as<double>().end());
  return histogram;
}

}  // namespace

Trainer::Trainer(Experiment& experiment, const Group& group, Hardware hardware, RunFolder run, Json launch,
                 const Stopwatch& since_start)
    : experiment_(&experiment),
      group_(&group),
      hardware_(std::move(hardware)),
      run_(std::move(run)),
      launch_(std::move(launch)),
      since_start_(&since_start),
      order_(order_for(experiment, group)),
      stepper_(experiment, group),
      plan_(experiment.settings(), experiment.timeline, eval_every()),
      bad_samples_(experiment.data.train(), experiment.data.loader),
      saver_(run_.checkpoints()) {}

int64_t Trainer::eval_every() const {
  return experiment_->data.has_val() ? experiment_->timeline.steps(experiment_->settings().eval_every) : 0;
}

Batch Trainer::batch_at(DataPosition position, const ArrayAllocator& allocate) const {
  return training_batch(experiment_->data.train(), order_, position,
                        shard_of(order_.batch_size, group_->rank(), group_->size()), allocate);
}

void Trainer::start_loading() {
  const auto make = [this, start = position_, allocate = batch_allocator()](int64_t number) {
    return batch_at(order_.advance(start, number), allocate);
  };
  batches_.reset();
  batches_ = std::make_unique<Prefetcher>(
      make, (experiment_->timeline.total_steps - step_) * experiment_->structure().batches_per_step(),
      hardware_.workers, hardware_.workers * experiment_->data.loader.prefetch,
      hardware_.device == "cpu" ? 5e-4 : 0);
}

void Trainer::restore(const Checkpoint& checkpoint, const std::vector<int64_t>& existing) {
  const Json& state = checkpoint.state();
  step_ = checkpoint.step();
  position_ = order_.advance({state.at("position").at("epoch"), state.at("position").at("offset")}, 0);
  reported_ = state.at("reported");
  saved_ = std::ranges::count(existing, step_) > 0;
  epochs_logged_ = state.at("means").at("epochs_logged");
  line_.add(state["means"].at("line"));
  epoch_.add(state["means"].at("epoch"));
  for (const auto& [name, value] : state.at("validation").items())
    validation_.metrics[name] = value.is_null() ? NAN : value.get<double>();
  state.at("higher_is_better").get_to(validation_.higher_is_better);
  stepper_.restore(checkpoint);
  std::vector<int64_t> with_this = existing;
  with_this.push_back(step_);
  Json changed = differences(config_in_effect(checkpoint), experiment_->active.in_effect);
  if (state.contains("val_data") && state["val_data"] != val_data_hash())
    changed["data.val"] = {{"from", state["val_data"]}, {"to", val_data_hash()}};
  plan_.restore(state.at("ranking"), step_, with_this, changed);
}

std::string Trainer::val_data_hash() const {
  if (!experiment_->data.has_val()) return "";
  const Dataset& data = experiment_->data.val();
  std::string identity = to_text({data.description(), data.fixed_transforms()});
  if (const Arrays& files = experiment_->data.fingerprints(); files.contains("val"))
    identity.append(files.at("val").as<char>().data(), files.at("val").bytes());
  return hash_of(identity);
}

void Trainer::check_folder() const {
  if (watch_ ? watch_->has_moved() : !fs::exists(run_.path))
    throw Error("the run folder ", run_.path, " was moved or removed while the job ran");
}

void Trainer::save() {
  collect_metrics();
  since_save_.lap();
  saved_ = true;
  if (!reporter_) return;
  write_checkpoint([this, reporter = &*reporter_] {
    check_folder();
    reporter->sync();
  });
}

void Trainer::save_after_failure() {
  try {
    saver_.wait();
  } catch (const std::exception& error) {
    log::record(describe(error));  // The save below takes its place.
  }
  if (watch_ && watch_->has_moved()) {
    run_.path = watch_->location();
    saver_ = Saver(run_.checkpoints());
    run_.checkpoints().recover();
    if (reporter_) reporter_->move_to(run_, step_);
  }
  const fs::path path = run_.checkpoints().path_of(step_);
  if (step_ > 0 && !fs::exists(path)) {
    const Json own = std::exchange(fresh_, {}).save();
    line_.add(own);
    epoch_.add(own);
    write_checkpoint({});
    saver_.wait();
    if (stepper_.is_partly_applied()) {
      log::warn("some updates of step ", step_ + 1,
                " were already made, so a resume will differ from an unbroken run.");
    }
  }
  if (fs::exists(path)) log::info("the state after step ", step_, " is saved in ", path);
}

void Trainer::write_checkpoint(std::function<void()> first) {
  Json state = {
      {"step", step_},
      {"graft", version()},
      {"position", {{"epoch", position_.epoch}, {"offset", position_.offset}}},
      {"world_size", group_->size()},
      {"threads", hardware_.threads},
      {"reported", reported_},
      {"validation", validation_.metrics},
      {"higher_is_better", validation_.higher_is_better},
      {"ranking", plan_.save()},
      {"val_data", val_data_hash()},
      {"means", {{"line", line_.save()}, {"epoch", epoch_.save()}, {"epochs_logged", epochs_logged_}}}};
  state.update(stepper_.state());
  state.update({{"plugins", experiment_->plugin_records()},
                {"plugin_path", std::vector<std::string>(experiment_->setup.plugin_path.begin(),
                                                         experiment_->setup.plugin_path.end())},
                {"launch", launch_},
                {"config", experiment_->saved_config()},
                {"data", experiment_->data_description()}});
  if (!experiment_->changes.empty()) state["in_effect"] = experiment_->active.in_effect;
  std::map<std::string, NamedTensors> files = stepper_.tensors();
  if (const Json opened = experiment_->setup.frozen.records(); !opened.empty()) {
    state["opened"] = opened;
    files[opened_file] = experiment_->setup.frozen.tensors();
  }
  for (const auto& [set, table] : experiment_->data.fingerprints()) files[data_file][set] = to_tensor(table);
  saver_.save(std::move(state), files, plan_.retention(), std::move(first));
  log::record("saving step ", step_);
}

void Trainer::finish_saving() {
  group_->on_main([&] {
    saver_.wait();
    return Json();
  });
}

ControlFlags Trainer::local_flags(bool abandon) {
  const Settings& settings = experiment_->settings();
  const Length& every = settings.checkpoint.every;
  return {.signal = stop_signal(),
          .save = take_save_request() ||
                  (every.is_time() && every.amount > 0 && since_save_.seconds() >= every.amount),
          .out_of_time = settings.train.max_time > 0 && since_start_->seconds() >= settings.train.max_time,
          .abort_step = abandon,
          .has_requests = inbox_ && inbox_->has_requests()};
}

int Trainer::joint_signal() const {
  return static_cast<int>(group_->all_reduce(stop_signal(), GRAFT_REDUCE_MAX));
}

bool Trainer::take_step(ControlFlags& flags) {
  Stopwatch watch;
  std::vector<Batch> taken;
  try {
    for (int64_t round = experiment_->structure().batches_per_step(); round > 0; --round) {
      const std::string reason = bad_samples_.note(taken.emplace_back(batches_->next()));
      if (!reason.empty() && !failure_) failure_ = std::make_exception_ptr(InputError(reason));
    }
  } catch (const std::exception&) {
    if (group_->size() > 1) throw;  // Without a batch, this rank cannot go along to the verdict.
    failure_ = std::current_exception();
  }
  if (failure_ && group_->size() == 1) return false;
  data_seconds_ += watch.lap();

  const int64_t step = step_ + 1;
  StepObserver observer{.flags = [&] { return local_flags(failure_ != nullptr); }};
  const int64_t histograms = experiment_->timeline.steps(experiment_->settings().histograms_every);
  std::vector<std::pair<std::string, Histogram>>
      gradients;  // Written later: a failed write must not cut the step.
  if (reporter_ && experiment_->settings().tensorboard && histograms > 0 &&
      (is_due(step, histograms) || step == experiment_->timeline.total_steps)) {
    observer.on_gradient = [&](const Variable& parameter, const Tensor& gradient) {
      if (gradient.numel() > 0)
        gradients.emplace_back("grad/" + parameter.full_name(), histogram_of(gradient));
    };
  }
  const StepResult result = stepper_.run(step, taken, observer);
  flags = result.flags;
  if (flags.abort_step) return false;
  if (group_->size() == 1) flags.merge(local_flags(false));
  if (!result.failure.empty()) failure_ = std::make_exception_ptr(Error(result.failure));

  step_ = step;
  position_ = order_.advance(position_, std::ssize(taken));
  reported_ = saved_ = false;
  validation_ = {};
  fresh_.add(result.metrics.save());
  compute_seconds_ += watch.lap();
  ++timed_steps_;
  if (!reporter_) return true;
  check_folder();
  reporter_->step_done(step_, result.metrics.values());
  for (const auto& [tag, histogram] : gradients) reporter_->histogram(step_, tag, histogram);
  return true;
}

bool Trainer::is_occasion(int64_t every) const {
  return is_due(step_, every) || (every > 0 && step_ == experiment_->timeline.total_steps);
}

std::function<void(int64_t, int64_t)> Trainer::progress(const std::string& label) {
  return [this, label](int64_t done, int64_t total) {
    if (stop_signal() != 0) throw Interrupted();
    if (reporter_) reporter_->working(label, done, total);
  };
}

Validation Trainer::run_validation() {
  const auto write = [this](const Artefact& artefact, const std::string& part) {
    check_folder();
    if (reporter_) {
      reporter_->validated(step_, artefact, part);
    } else {
      write_artefact(artefact, validation_destination(run_, step_, part));
    }
  };
  return validate(*experiment_, *group_, step_, {write, progress("validate")});
}

void Trainer::run_sampling(bool for_run, bool for_validation) {
  if (!experiment_->model().can_sample() || (!for_run && !for_validation)) return;
  const Json completed = group_->on_main([&] {
    const auto write = [&](const Artefact& artefact, const std::string& /*part*/) {
      check_folder();
      if (reporter_ && for_run) reporter_->sampled(step_, artefact);
      if (reporter_ && for_validation) reporter_->validated(step_, artefact, "");
    };
    try {
      for (const std::string& problem : sample(*experiment_, step_, {write, progress("sample")}))
        log::warn("sample.input: ", problem);
      return true;
    } catch (const Interrupted&) {
      return false;
    }
  });
  if (completed != true) throw Interrupted();
}

void Trainer::collect_metrics() {
  for (const Json& part : group_->gather(std::exchange(fresh_, {}).save())) {
    line_.add(part);
    epoch_.add(part);
  }
}

Values Trainer::performance() {
  Values values{{"perf/peak_memory_mb", static_cast<double>(peak_memory()) / (1 << 20)}};
  if (const double bad = group_->all_reduce(static_cast<double>(bad_samples_.count()), GRAFT_REDUCE_MAX);
      bad > 0)
    values["data/bad_samples"] = bad;
  if (timed_steps_ == 0) return values;
  const auto steps = static_cast<double>(std::exchange(timed_steps_, 0));
  const double data = values["perf/data_seconds"] = std::exchange(data_seconds_, 0) / steps;
  const double compute = values["perf/compute_seconds"] = std::exchange(compute_seconds_, 0) / steps;
  values["perf/samples_per_second"] =
      static_cast<double>(order_.batch_size * experiment_->structure().batches_per_step()) / (data + compute);
  return values;
}

bool Trainer::report(bool stopping) {
  const Settings& settings = experiment_->settings();
  const bool validating = is_occasion(eval_every()) || (eval_every() > 0 && step_ == 0);
  const bool sampling = is_occasion(experiment_->timeline.steps(settings.sample_every));
  if (stopping && (validating || sampling)) return false;

  Values line;
  if (validating || sampling) {
    collect_metrics();  // After a failure, rank 0 saves without the others.
    try {
      const AveragedWeights averaged(stepper_.networks());
      const Stopwatch watch;
      const Validation validation = validating ? run_validation() : Validation();
      if (validating) line["perf/validation_seconds"] = watch.seconds();
      run_sampling(sampling, validating && settings.eval_samples);
      if (validating) plan_.note_validation(step_, validation.metrics, validation.higher_is_better);
      validation_ = validation;
    } catch (const Interrupted&) {
      return false;
    }
    line.insert(validation_.metrics.begin(), validation_.metrics.end());
  }

  const bool logging = is_occasion(experiment_->timeline.steps(settings.log_every));
  const bool epoch_ends = position_.epoch > epochs_logged_;
  if (logging || epoch_ends) collect_metrics();
  if (logging) {
    for (Values part : {line_.values(), stepper_.gauges(step_), performance()}) line.merge(part);
  }
  if (reporter_ && !line.empty()) reporter_->log(step_, line);
  if (reporter_ && epoch_ends) reporter_->epoch_done(step_, position_.epoch, epoch_.values());
  // Only now, so that the checkpoint after a failed write still has these means.
  if (logging) line_ = {};
  if (epoch_ends) epoch_ = {};
  epochs_logged_ = position_.epoch;
  return true;
}

TrainOutcome Trainer::loop() {
  start_loading();
  for (ControlFlags flags;;) {
    const bool was_reported = reported_;
    reported_ = reported_ || report(flags.signal != 0 || failure_);
    if (!reported_ && !failure_) flags.signal = joint_signal();
    const bool stopping = !reported_ || flags.signal != 0 || flags.out_of_time || failure_;
    // A run that begins from another's checkpoint gets a copy of it. A step that was saved before its
    // report is saved again after it.
    const bool due = stopping || flags.save || plan_.wants(step_) || was_reported;
    if (due && (!saved_ || reported_ != was_reported)) save();
    if (failure_) std::rethrow_exception(failure_);
    if (reported_ && step_ == experiment_->timeline.total_steps && !is_extended()) return {.finished = true};
    if (stopping) return {.signal = flags.signal};

    saver_.check();
    follow_changes();
    if (flags.has_requests && !failure_) answer_requests();
    if (!failure_ && take_step(flags)) continue;
    if (!saved_) save();
    group_->on_all([&] {
      if (failure_) std::rethrow_exception(failure_);
      return Json();
    });
  }
}

void Trainer::average() {
  const std::vector<int64_t> steps = plan_.to_average();
  if (steps.empty()) return;
  group_->on_main([&] {
    write_average(*experiment_, run_.checkpoints(), steps, run_.average());
    return Json();
  });
  if (eval_every() == 0) return;
  group_->broadcast(tensors_of(experiment_->variables()));
  const Values averaged = validate(*experiment_, *group_, step_, {.progress = progress("validate")}).metrics;
  if (!group_->is_main()) return;
  for (const auto& [name, value] : averaged) {
    if (validation_.metrics.contains(name))
      log::info(name, ": last ", rounded(validation_.metrics[name]), ", averaged ", rounded(value));
  }
  write_file(fs::path(run_.average()).replace_extension(".json"),
             to_text({{"steps", steps}, {"last", validation_.metrics}, {"averaged", averaged}}, true) + '\n');
}

TrainOutcome Trainer::run(const fs::path& backup_path, ProgressDisplay* bar) {
  if (group_->is_main()) {
    reporter_.emplace(run_, reported_ ? step_ : step_ - 1, experiment_->timeline.total_steps,
                      experiment_->settings().tensorboard, backup_path, bar);
    watch_.emplace(run_.path);
    inbox_.emplace(run_);
    if (saved_) run_.checkpoints().retain(plan_.retention());
  }
  try {
    TrainOutcome ending = loop();
    finish_saving();
    try {
      if (ending.finished) average();
    } catch (const Interrupted&) {
      ending = {.signal = joint_signal()};
    }
    if (!reporter_) return ending;
    reporter_->finish(ending.finished ? "finished" : "stopped");
    ending.samples = reporter_->latest_samples();
    return ending;
  } catch (const std::exception& error) {
    if (!reporter_) throw;
    try {
      save_after_failure();
    } catch (const std::exception& second) {
      if (describe(second) != describe(error)) log::warn(describe(second));
    }
    reporter_->finish("failed", describe(error));
    throw;
  }
}

}  // namespace graft::core
