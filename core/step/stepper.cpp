#include "step/stepper.h"

#include "base/log.h"
#include "runtime/profiler.h"
#include "step/anomaly_detector.h"
#include "step/layout_trial.h"
#include "step/update.h"
#include "tensor/errors.h"

namespace graft::core {
namespace {

/// The host may be this many steps ahead of a GPU: enough to keep it busy, and few enough to stop promptly.
constexpr size_t steps_ahead = 2;

std::string due_stages(const Experiment& experiment, int64_t step) {
  std::string flags;
  for (const Stage& stage : experiment.structure().stages) flags += is_due(step, stage.every) ? '1' : '0';
  return flags;
}

std::string active_terms(const Experiment& experiment, int64_t step) {
  std::string flags;
  for (const Term& term : experiment.terms()) flags += term.is_active(step, experiment.timeline) ? '1' : '0';
  return flags;
}

bool wants_channels_last(const TrainSettings& train) {
  return train.channels_last && train.precision != "fp32" && !run_device().is_cpu();
}

/// All that plugins can see of the batches, but their values.
std::string shapes_of(const std::vector<std::vector<MicroBatch>>& rounds) {
  std::string shapes;
  for (const std::vector<MicroBatch>& round : rounds) {
    for (const MicroBatch& micro_batch : round) {
      shapes += str(' ', std::bit_cast<uint64_t>(micro_batch.share));
      for (const auto& [name, value] : micro_batch.tensors.entries) shapes += name + summary(value.tensor());
    }
  }
  return shapes;
}

/// Throws the error again, with a micro-batch to try if it is a lack of memory.
[[noreturn]] void rethrow_with_advice(const std::exception& error, const StepState& state) {
  const std::string text = describe(error);
  const size_t advice = text.find(out_of_memory_advice);
  if (advice == std::string::npos) throw;
  const TrainSettings& train = state.experiment.settings().train;
  const int64_t share = shard_of(train.batch_size, 0, state.group.size()).count;
  const int64_t size = train.micro_batch_size > 0 ? std::min(share, train.micro_batch_size) : share;
  throw Error(text.substr(0, advice),
              size > 1
                  ? str("; try train.micro_batch_size=", (size + 1) / 2)
                  : ", with one sample at a time; try a smaller model or input, or train.precision=bf16");
}

}  // namespace

void try_schedules(const Experiment& experiment, int64_t next_step) {
  for (const auto& [network, settings] : experiment.active.optimizers) {
    for (const int64_t step : {next_step, experiment.timeline.total_steps})
      settings.rate(step, experiment.timeline);
  }
}

Stepper::Stepper(const Experiment& experiment, const Group& group)
    : state_{.experiment = experiment, .group = group, .buffers = experiment.buffers()} {
  const Settings& settings = experiment.settings();
  for (const auto& [network, optimizer] : experiment.active.optimizers) {
    state_.networks.try_emplace(network, optimizer, experiment.variables(network), group, settings);
  }
  for (const Stage& stage : experiment.structure().stages) {
    skips_[stage.name] = {};
    if (settings.train.precision == "fp16")
      state_.loss_scales.try_emplace(stage.name, settings.train.loss_scale, settings.train.loss_scale_growth);
  }
  require_a_term(experiment.terms());
  try_schedules(experiment, 1);
  reload_settings();
}

void Stepper::reload_settings() {
  const Experiment& experiment = state_.experiment;
  graphs_.clear();
  channels_last_.clear();
  state_.variables = experiment.variables();
  state_.buffers = experiment.buffers();
  state_.buffers.watch_finite();
  for (auto& [network, trained] : state_.networks)
    trained.optimizer.update_settings(experiment.active.optimizers.at(network));
  const TrainSettings& train = experiment.settings().train;
  if (train.graph != "off" || train.recompute || train.detect_anomaly || wants_channels_last(train) ||
      (!run_device().is_cpu() && experiment.model().has_after_update()))
    OperatorWatch::prepare();
}

StepResult Stepper::run(int64_t step, const std::vector<Batch>& batches, const StepObserver& observer) {
  const PassScope pass({step, step});
  const bool is_on_cpu = run_device().is_cpu();
  const auto note_queued = [&](bool is_whole) {
    state_.rounds.clear();
    queued_.push_back({step, is_whole, std::exchange(state_.readbacks, {}), batches});
  };
  state_.observer = observer;
  state_.flags = {};
  try {
    std::optional<AnomalyDetector> anomalies;
    if (state_.experiment.settings().train.detect_anomaly) anomalies.emplace(state_, batches);
    for (int64_t round = 0; const Batch& batch : batches)
      state_.rounds.push_back(split_batch(state_.experiment, state_.group, batch, step, round++));
    if (anomalies) anomalies->label_rounds();
    queue_step(step);
    if (anomalies) failure_ = anomalies->failure();
    if (state_.readbacks.empty()) state_.agree();  // No stage was due.
    // Rank 0's buffers are the ones that are saved, so all ranks go on from those.
    state_.group.broadcast({state_.buffers.persistent().data(), state_.buffers.persistent().size()});
  } catch (const std::exception& error) {
    note_queued(/*is_whole=*/false);
    state_.abandon_update();
    if (state_.flags.abort_step) return {state_.flags};
    rethrow_with_advice(error, state_);
  }
  state_.changes_weights = false;
  if (state_.experiment.settings().train.recompute && !state_.has_regions && !state_.readbacks.empty() &&
      !std::exchange(has_warned_of_regions_, true))
    log::warn("train.recompute saves no memory, because the model marks no blocks as regions.");
  note_queued(/*is_whole=*/!state_.flags.abort_step);
  read_back(is_on_cpu || !failure_.empty() || may_have_failed() ? 0 : steps_ahead);
  return {state_.flags, std::exchange(failure_, {})};
}

void Stepper::queue_step(int64_t step) {
  const TrainSettings& train = state_.experiment.settings().train;
  if (std::string terms = active_terms(state_.experiment, step); terms != active_terms_) {
    // The earlier kinds of step will not come again, and their graphs hold a step's memory.
    active_terms_ = std::move(terms);
    graphs_.clear();
    channels_last_.clear();
  }
  const std::string stages = due_stages(state_.experiment, step);
  const auto body = [this] { run_stages(); };
  if (wants_channels_last(train)) {
    if (!channels_last_.contains(stages)) channels_last_[stages] = works_in_channels_last(state_, body);
    state_.channels_last = channels_last_[stages];
  }
  if (train.graph == "off" || train.detect_anomaly || state_.observer.on_output || Profiler::is_on()) {
    body();
  } else {
    graphs_.run(stages + shapes_of(state_.rounds), body);
  }
}

void Stepper::run_stages() {
  std::vector<std::vector<MicroBatch>> rounds = state_.rounds;
  for (size_t round = 0; round < rounds.size() && is_recording(); ++round) {
    for (size_t part = 0; part < rounds[round].size(); ++part) {
      for (auto& field : rounds[round][part].tensors.entries) {
        field.second = host_input([this, round, part, name = field.first] {
          return state_.rounds[round][part].tensors.tensor(name);
        });
      }
    }
  }
  for (const Stage& stage : state_.experiment.structure().stages) {
    if (!is_due(current_pass().step, stage.every)) continue;
    // A stage that repeats less takes the last batches, so all stages meet on the very last one.
    for (int64_t round = std::ssize(rounds) - stage.repeat; round < std::ssize(rounds); ++round)
      Update(state_, stage, round).run(rounds[static_cast<size_t>(round)]);
  }
}

bool Stepper::may_have_failed() const {
  std::map<std::string, int64_t> unread;
  for (const QueuedStep& queued : queued_) {
    for (const Readback& readback : queued.readbacks) ++unread[readback.stage()];
  }
  return std::ranges::any_of(unread, [&](const auto& entry) {
    return skips_.at(entry.first).in_a_row + entry.second >= state_.experiment.settings().train.max_skips;
  });
}

void Stepper::read_back(size_t left) {
  for (; queued_.size() > left; queued_.pop_front()) {
    const QueuedStep& queued = queued_.front();
    StepMetrics metrics{queued.step};
    for (const Readback& readback : queued.readbacks) {
      const UpdateReport report = readback.read();
      note_update(queued.step, readback.stage(), report);
      metrics.means.add(report.metrics);
    }
    if (queued.is_whole) metrics_.push_back(std::move(metrics));
  }
}

std::vector<StepMetrics> Stepper::take_metrics(bool wait) {
  if (wait) read_back(0);
  return std::exchange(metrics_, {});
}

void Stepper::note_update(int64_t step, const std::string& stage, const UpdateReport& report) {
  Skips& skips = skips_.at(stage);
  if (report.non_finite.empty()) {
    skips.in_a_row = skips.warnings = 0;
    return;
  }
  ++skips.total;
  ++skips.in_a_row;
  if (report.needs_lower_scale()) {
    log::record("step ", step, ": skipped an update that overflowed; the loss scale of '", stage, "' is now ",
                std::max(1.0, report.loss_scale / 2));
  } else if (++skips.warnings <= 3) {
    log::warn("step ", step, ": skipped an update, because ", report.non_finite, " is not finite.");
  }
  if (skips.in_a_row >= state_.experiment.settings().train.max_skips && failure_.empty()) {
    failure_ = str(skips.in_a_row, " updates in a row were skipped, up to step ", step, ", because ",
                   report.non_finite, " is not finite (NaN or infinite)");
  }
}

Values Stepper::gauges(int64_t step) const {
  Values values;
  for (const auto& [network, settings] : state_.experiment.active.optimizers)
    values["lr/" + network] = settings.rate(step, state_.experiment.timeline);
  for (const auto& [stage, scale] : state_.loss_scales) values["loss_scale/" + stage] = scale.value();
  for (const auto& [stage, skips] : skips_) {
    if (skips.total > 0) values["skipped/" + stage] = static_cast<double>(skips.total);
  }
  double state_bytes = 0;
  for (const auto& [name, tensor] : own_optimizer_state())
    state_bytes += static_cast<double>(tensor.nbytes());
  values["perf/optimizer_state_mb"] = state_.group.all_reduce(state_bytes, GRAFT_REDUCE_MAX) / (1 << 20);
  return values;
}

NamedTensors Stepper::own_optimizer_state() const {
  NamedTensors all;
  for (const auto& [network, trained] : state_.networks) all.merge(trained.optimizer.state());
  return all;
}

bool Stepper::is_sharded() const {
  return state_.experiment.settings().shard_optimizer && state_.group.size() > 1;
}

NamedTensors Stepper::collect_shards() const {
  NamedTensors all;
  if (!is_sharded()) return all;
  for (NamedTensors& shard : state_.group.collect(own_optimizer_state())) all.merge(shard);
  return all;
}

std::map<std::string, NamedTensors> Stepper::tensors() const {
  std::map<std::string, NamedTensors> files{{model_file, {}}, {optimizer_file, own_optimizer_state()}};
  for (const Variable& variable : state_.experiment.variables())
    files[model_file][variable.full_name()] = variable.tensor;
  for (const auto& [network, trained] : state_.networks) {
    if (!trained.ema) continue;
    files[ema_file].merge(trained.ema->averages());
    for (const Variable& variable : state_.experiment.variables(network))
      files[ema_file].emplace(variable.full_name(), variable.tensor);
  }
  return files;
}

void Stepper::save_state(CheckpointState& saved) const {
  for (const auto& [stage, skips] : skips_) saved.stages[stage].skipped = skips.total;
  for (const auto& [stage, scale] : state_.loss_scales)
    saved.stages[stage].loss_scale = {scale.value(), scale.good_updates()};
  for (const auto& [network, trained] : state_.networks) {
    if (trained.ema) saved.ema_updates[network] = trained.ema->updates();
  }
}

void Stepper::restore(const Checkpoint& checkpoint) {
  CheckpointState saved = checkpoint.state();
  for (auto& [stage, skips] : skips_) skips.total = saved.stages[stage].skipped;
  // A train.loss_scale that the resume has changed takes effect.
  const bool keeps_scale =
      value_at(saved.config, "train.loss_scale") == state_.experiment.settings().train.loss_scale;
  for (const auto& [stage, scale] : state_.loss_scales) {
    if (const auto& before = saved.stages[stage].loss_scale; before && keeps_scale)
      scale.restore(before->scale, before->good_updates);
  }

  Arrays moments = checkpoint.read(optimizer_file);
  const Arrays averages = checkpoint.read(ema_file);
  for (auto& [network, trained] : state_.networks) {
    trained.optimizer.restore(moments);
    if (trained.ema) trained.ema->restore(averages, saved.ema_updates[network]);
  }
  if (!moments.empty()) {
    log::warn("the optimizers no longer need ", moments.size(), " saved tensors, such as ",
              moments.begin()->first, ".");
  }
}

}  // namespace graft::core
