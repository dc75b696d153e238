#include "train/job.h"

#include "base/log.h"
#include "experiment/bring_up.h"
#include "experiment/weights/load.h"
#include "report/run_log.h"
#include "runtime/profiler.h"
#include "tensor/errors.h"
#include "train/launch/resume.h"
#include "train/launch/run_record.h"
#include "train/launch/run_selection.h"
#include "train/trainer.h"

namespace graft::core {

/// What rank 0 has decided, for all ranks.
struct RunChoice {
  std::string folder;
  std::string checkpoint;            ///< "" for a fresh run.
  std::vector<int64_t> saved_steps;  ///< The folder's checkpoints, if its run is resumed.
  std::optional<RunHistory> history;

  static void fields(auto& self, const auto& field) {
    field.required("folder", self.folder);
    field.required("checkpoint", self.checkpoint);
    field.required("saved_steps", self.saved_steps);
    field.optional("history", self.history);
  }
};

namespace {

/// Ranks that differ would train nonsense, or hang.
void check_ranks_agree(const Experiment& experiment, const Group& group) {
  Json mine = {{"config", experiment.saved_config()},
               {"data", experiment.data_description()},
               {"graft", version()},
               {"libtorch", libtorch_version()}};
  for (const FrozenModelRecord& record : experiment.setup.frozen.records())
    mine["opened model"][record.path] = record.hash;
  for (const PluginRecord& plugin : experiment.plugin_records())
    mine["plugin hash"][plugin.name] = plugin.hash;
  const std::vector<Json> all = group.gather(mine);
  group.on_main([&] {
    for (size_t rank = 1; rank < all.size(); ++rank) {
      const Json found = differences(all[0], all[rank]);
      if (!found.empty()) {
        throw InputError("rank ", rank, " differs from rank 0 in ", join_some(keys_of(found)), ": it has ",
                         found.front()["to"], " where rank 0 has ", found.front()["from"]);
      }
    }
  });
}

std::string resume_command(const RunFolder& run, const Experiment& experiment,
                           const TrainArguments& arguments) {
  const std::string folder = shell_word(normal_path(run.path));
  std::string command =
      str(arguments.program, " train ", folder, "/config.yaml --run-dir ", folder, " --resume latest");
  for (const fs::path& place : experiment.setup.plugin_path) command += " --plugin-path " + shell_word(place);
  return command + arguments.launch_flags;
}

}  // namespace

Job::Job(const TrainArguments& arguments, const Ranks& ranks)
    : arguments_(&arguments),
      ranks_(ranks),
      command_(arguments),
      group_(ranks, rendezvous_timeout(arguments)) {}

Job::~Job() = default;

void Job::prepare() {
  const RunChoice choice = group_.on_main([&] { return select_run(); });
  folder_.path = arguments_->is_stepped ? normal_path(choice.folder) : fs::path(choice.folder);
  group_.on_all([&] { prepare_experiment(choice); });
  check_ranks_agree(*experiment_, group_);
  if (experiment_->hardware.device != "cpu") group_.use_gpus();
  group_.broadcast(tensors_of(experiment_->variables()));
  group_.on_all([&] {
    trainer_ = std::make_unique<Trainer>(*experiment_, group_, folder_, launch_, since_start_);
    if (checkpoint_) trainer_->restore(*checkpoint_, choice.saved_steps);
  });
}

fs::path Job::commit(RunLog& run_log) {
  fs::path backup_path = group_.on_main([&] { return commit_folder().string(); });
  if (!group_.is_main()) make_folder(folder_.path);
  run_log.open(folder_.log(group_.rank()));
  log_summary(folder_, *experiment_, changed_keys_);
  return backup_path;
}

int Job::run(RunLog& run_log) {
  prepare();
  catch_signals();
  const fs::path backup_path = commit(run_log);

  std::optional<Profiler> profiler;
  if (arguments_->profile && group_.is_main()) profiler.emplace();
  const TrainOutcome outcome = trainer_->run(backup_path, arguments_->progress);
  if (profiler) profiler->report(folder_.path);
  log_outcome(outcome);
  return outcome.signal;
}

RunChoice Job::select_run() {
  selection_ = std::make_unique<RunSelection>(*arguments_, command_);
  const RunFolder& run = selection_->run();
  checkpoint_ = selection_->checkpoint();
  return {run.path, checkpoint_ ? checkpoint_->folder() : "",
          selection_->continues() ? run.checkpoints().steps() : std::vector<int64_t>(),
          read_history(command_, run, checkpoint_, selection_->continues(), selection_->goes_back())};
}

void Job::prepare_experiment(const RunChoice& choice) {
  if (!checkpoint_ && !choice.checkpoint.empty()) checkpoint_.emplace(choice.checkpoint);
  const LaunchPlan plan = plan_launch(command_, folder_, checkpoint_, choice.history);
  launch_ = plan.launch;
  experiment_ = std::make_unique<Experiment>(plan.loaded);
  Experiment& experiment = *experiment_;
  if (checkpoint_) schedule_hidden_edits(experiment, *checkpoint_, plan);
  fit_threads_to_cores();
  bring_up(experiment, {.ranks = ranks_});

  // A fault in these shows now, and not at the first step, validation or sampling.
  if (!arguments_->is_stepped) experiment.data.train().require_samples();
  if (experiment.data.has_val()) experiment.data.val();
  if (experiment.data.has_val() && experiment.settings().eval_every.amount > 0) experiment.build_metrics();
  if (!experiment.input.path.empty()) list_input(experiment.input.path);

  if (checkpoint_) {
    changed_keys_ = resume_weights(experiment, *checkpoint_);
    experiment.data.check_changes(checkpoint_->read(data_file));
    warn_of_other_builds(experiment, *checkpoint_);
  } else {
    load_initial_weights(experiment);
  }
}

void Job::fit_threads_to_cores() {
  const int64_t cores = std::min(usable_cores(), ranks_.core_limit > 0 ? ranks_.core_limit : usable_cores());
  launch_.cores = cores;
  int64_t& threads = experiment_->active.settings.train.threads;
  if (!checkpoint_ || threads <= cores || command_.overrides.at("train.threads") != nullptr) return;
  const CheckpointState& state = checkpoint_->state();
  const bool remembered = value_at(state.config, "train.threads") == threads;
  const bool had_more_cores = state.launch && state.launch->cores > cores;
  const bool lowered_before = state.threads < threads;
  if (remembered && (had_more_cores || lowered_before)) threads = cores;
}

fs::path Job::commit_folder() {
  fs::path backup_path = selection_->commit();
  write_run_record(folder_, *experiment_, arguments_->command_line, launch_, changed_keys_);
  return backup_path;
}

void Job::log_outcome(const TrainOutcome& outcome) const {
  const fs::path last = folder_.checkpoints().path_of(outcome.step);
  if (outcome.finished) {
    if (!outcome.early_end.empty())
      log::info(outcome.early_end, "; to go on, resume with a higher train.early_stop.patience");
    log::info("finished step ", outcome.step, " in ", duration_text(since_start_.seconds()),
              "; the checkpoint is ", last);
    for (const fs::path& path : outcome.samples) log::info("wrote ", path);
    log_best(outcome.ranking, outcome.step);
  } else {
    log::info(outcome.signal == 0 ? "train.max_time is up" : str("stopped by signal ", outcome.signal),
              "; saved ", last);
    log::info("resume with: ", resume_command(folder_, *experiment_, *arguments_));
  }
}

void Job::log_best(const Ranking& ranking, int64_t last_step) const {
  if (ranking.steps.empty()) return;
  const auto& [step, value] = ranking.steps.front();
  log::info("the best checkpoint is ", folder_.checkpoints().best_link(), ": step ", step, ", with ",
            ranking.metric, ' ', rounded(value));
  if (step != last_step)
    log::info("give that path to predict, eval or export, since the run's folder stands for its last step");
}

void check_training_config(const LoadedConfig& loaded) {
  const Experiment experiment(loaded);
  const Settings& settings = experiment.settings();
  check_early_stop(settings.train.early_stop, experiment.data.has_val() && settings.eval_every.amount > 0);
}

double rendezvous_timeout(const TrainArguments& arguments) {
  const LaunchCommand command(arguments);
  const auto timeout_in = [](Node tree) {
    Config config(std::move(tree));
    return read_timeout(config.root());
  };
  const double given = timeout_in(command.loaded().config);
  // A resume may keep the timeout that its run had.
  const RunFolder run{arguments.run_dir};
  if (arguments.resume.empty() || arguments.run_dir.empty() || !fs::exists(run.config()) ||
      command.overrides.at("distributed.timeout") != nullptr)
    return given;
  return std::max(given, timeout_in(load_config_file(run.config())));
}

int run_training(const TrainArguments& arguments, const Ranks& ranks) {
  RunLog run_log;
  try {
    return Job(arguments, ranks).run(run_log);
  } catch (const std::exception& error) {
    log::record("error: ", describe(error));
    throw;
  }
}

}  // namespace graft::core
