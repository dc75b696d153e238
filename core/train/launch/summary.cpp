// The lines with which a training command begins.
#include <ranges>

#include "base/log.h"
#include "step/micro_batch.h"
#include "train/launch/run_record.h"

namespace graft::core {
namespace {

void log_experiment(Experiment& experiment) {
  const Hardware& hardware = experiment.hardware;
  const TrainSettings& train = experiment.settings().train;
  log::info("device   ", hardware.device, ", ", train.precision, "; ranks ", experiment.world_size,
            ", threads ", hardware.threads, ", loader workers ", hardware.workers);
  log::info("data     ", experiment.data.train().summary());
  if (experiment.data.has_val()) log::info("val      ", experiment.data.val().summary());
  std::vector<std::string> networks;
  for (const std::string& network : experiment.structure().networks) {
    int64_t all = 0;
    int64_t trained = 0;
    for (const Variable& variable : experiment.variables(network)) {
      all += variable.is_buffer() ? 0 : variable.tensor.numel();
      trained += variable.tensor.requires_grad() ? variable.tensor.numel() : 0;
    }
    networks.push_back(str(network, ' ', with_commas(all), " parameters",
                           trained == all ? "" : str(" (", with_commas(trained), " trained)")));
  }
  log::info("model    ", experiment.model().name(), ": ", join(networks));
  for (const FrozenModelRecord& record : experiment.setup.frozen.records())
    log::info("frozen   ", record.path, ", as it was after step ", record.step);
  std::vector<std::string> terms;
  terms.reserve(experiment.terms().size());
  for (const Term& term : experiment.terms()) {
    terms.push_back(
        str(term.name, " = ", term.weight == 1 ? "" : str(term.weight, " x "), term.loss->name()));
  }
  log::info("losses   ", join(terms));

  const int64_t most = shard_of(train.batch_size, 0, experiment.world_size).count;
  const std::vector<int64_t> sizes = micro_batch_sizes(most, most, train.micro_batch_size);
  const Timeline& timeline = experiment.timeline;
  log::info("batch    ", train.batch_size, ": ",
            train.batch_size % experiment.world_size == 0 ? "" : "up to ", most, " a rank, in ", sizes.size(),
            " x ", sizes.front(),
            sizes.back() == sizes.front() ? "" : str(" (the last has ", sizes.back(), ')'), "; ",
            rounded(timeline.steps_per_epoch, 8), " steps an epoch; ", with_commas(timeline.total_steps),
            " steps are ", rounded(static_cast<double>(timeline.total_steps) / timeline.steps_per_epoch),
            " epochs");
}

void log_resume(const Experiment& experiment, const Checkpoint& checkpoint, const Json& changed_keys) {
  log::info("resuming from ", checkpoint.folder(), ", after step ", checkpoint.step());
  for (const auto& [key, change] : changed_keys.items())
    log::info("  ", key, " was ", change["from"], " and is now ", change["to"]);
  std::vector<std::string> made;
  for (const Change& change : experiment.changes | std::views::reverse) {
    if (change.step <= checkpoint.step()) made.push_back(str(change.text(), " (step ", change.step, ')'));
  }
  if (!made.empty()) log::info("  the changes so far hold, the latest first: ", join_some(made));
}

void warn_of_idle_early_stop(const Experiment& experiment) {
  const Settings& settings = experiment.settings();
  if (!settings.train.early_stop.is_on()) return;
  const int64_t validations =
      experiment.timeline.total_steps / experiment.timeline.steps(settings.eval_every);
  if (validations <= settings.train.early_stop.patience) {
    log::warn("train.early_stop cannot end this run: its patience is ", settings.train.early_stop.patience,
              ", and eval.every gives it only ", validations, " validations to count.");
  }
}

}  // namespace

void log_summary(const RunFolder& run, Experiment& experiment, const Json& changed_keys) {
  log::info("run      ", run.path);
  log_experiment(experiment);
  if (experiment.loaded.checkpoint) log_resume(experiment, *experiment.loaded.checkpoint, changed_keys);
  if (!experiment.data.has_val() && experiment.settings().eval_every.amount > 0) {
    log::warn(
        "the config has no data.val, so the run is not validated; eval.every=0 says that this is meant.");
  }
  warn_of_idle_early_stop(experiment);
}

}  // namespace graft::core
