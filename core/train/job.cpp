#include "train/job.h"

#include <ranges>

#include "base/log.h"
#include "base/resources.h"
#include "experiment/bring_up.h"
#include "experiment/weights/load.h"
#include "report/run_log.h"
#include "runtime/profiler.h"
#include "runtime/signals.h"
#include "tensor/errors.h"
#include "train/launch/resume.h"
#include "train/launch/run_selection.h"
#include "train/trainer.h"

namespace graft::core {
namespace {

/// Ranks that differ would train nonsense, or hang.
void check_ranks_agree(const Experiment& experiment, const Group& group) {
  Json mine = {{"config", experiment.saved_config()},
               {"data", experiment.data_description()},
               {"graft", version()},
               {"libtorch", libtorch_version()}};
  for (const Json& record : experiment.setup.frozen.records())
    mine["opened model"][record["path"].get<std::string>()] = record["hash"];
  for (const Json& plugin : experiment.plugin_records())
    mine["plugin hash"][plugin["name"].get<std::string>()] = plugin["hash"];
  const std::vector<Json> all = group.gather(mine);
  group.on_main([&] {
    for (size_t rank = 1; rank < all.size(); ++rank) {
      const Json found = differences(all[0], all[rank]);
      if (!found.empty()) {
        throw InputError("rank ", rank, " differs from rank 0 in ", join_some(keys_of(found)), ": it has ",
                         found.front()["to"], " where rank 0 has ", found.front()["from"]);
      }
    }
    return Json();
  });
}

void print_summary(Experiment& experiment, const Hardware& hardware, const Group& group) {
  const TrainSettings& train = experiment.settings().train;
  log::info("device   ", hardware.device, ", ", train.precision, "; ranks ", group.size(), ", threads ",
            hardware.threads, ", loader workers ", hardware.workers);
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
  for (const Json& record : experiment.setup.frozen.records())
    log::info("frozen   ", record["path"].get<std::string>(), ", as it was after step ", record["step"]);
  std::vector<std::string> terms;
  terms.reserve(experiment.terms().size());
  for (const Term& term : experiment.terms()) {
    terms.push_back(
        str(term.name, " = ", term.weight == 1 ? "" : str(term.weight, " x "), term.loss->name()));
  }
  log::info("losses   ", join(terms));

  const int64_t most = shard_of(train.batch_size, 0, group.size()).count;
  const std::vector<int64_t> sizes = micro_batch_sizes(most, most, train.micro_batch_size);
  const Timeline& timeline = experiment.timeline;
  log::info("batch    ", train.batch_size, ": ", train.batch_size % group.size() == 0 ? "" : "up to ", most,
            " a rank, in ", sizes.size(), " x ", sizes.front(),
            sizes.back() == sizes.front() ? "" : str(" (the last has ", sizes.back(), ')'), "; ",
            rounded(timeline.steps_per_epoch, 8), " steps an epoch; ", with_commas(timeline.total_steps),
            " steps are ", rounded(static_cast<double>(timeline.total_steps) / timeline.steps_per_epoch),
            " epochs");
}

void write_record(const RunFolder& run, const Experiment& experiment, const Hardware& hardware,
                  const TrainArguments& request, const Json& launch, const Json& resume) {
  const Json before = read_json_object(run.record());
  Json record = {{"graft", version()},
                 {"libtorch", libtorch_version()},
                 {"abi", str(GRAFT_ABI_MAJOR, '.', GRAFT_ABI_MINOR)},
                 {"plugins", experiment.plugin_records()},
                 {"plugin_path", std::vector<std::string>(experiment.setup.plugin_path.begin(),
                                                          experiment.setup.plugin_path.end())},
                 {"device", hardware.device},
                 {"world_size", experiment.world_size},
                 {"threads", hardware.threads},
                 {"command", request.command_line},
                 {"launch", launch},
                 {"resumes", Json::array()}};
  if (before.contains("resumes")) record["resumes"] = before["resumes"];
  if (!resume.is_null()) record["resumes"].push_back(resume);
  // run.json marks a new folder as a run, so there it comes first. On a resume it comes last, because it says
  // that config.yaml holds this command's edits.
  const std::string config = to_yaml(experiment.saved_config());
  if (!before.is_null()) write_file(run.config(), config);
  write_file(run.record(), to_text(record, true) + '\n');
  if (before.is_null()) write_file(run.config(), config);
}

std::string resume_command(const RunFolder& run, const Experiment& experiment,
                           const TrainArguments& request) {
  const std::string folder = shell_word(normal_path(run.path));
  std::string command =
      str(request.program, " train ", folder, "/config.yaml --run-dir ", folder, " --resume latest");
  for (const fs::path& place : experiment.setup.plugin_path) command += " --plugin-path " + shell_word(place);
  return command + request.launch_flags;
}

/// One rank's part in a training command.
class Job {
 public:
  Job(const TrainArguments& request, const Ranks& ranks, RunLog& run_log)
      : request_(&request),
        run_log_(&run_log),
        ranks_(ranks),
        command_(request),
        group_(ranks, rendezvous_timeout(request)) {}

  int run() {
    const Json chosen = group_.on_main([&] { return open_folder(); });
    run_.path = chosen["run"].get<std::string>();
    group_.on_all([&] { return prepare(chosen); });
    check_ranks_agree(*experiment_, group_);
    if (hardware_.device != "cpu") group_.use_gpus();
    group_.broadcast(tensors_of(experiment_->variables()));

    std::unique_ptr<Trainer> trainer;
    group_.on_all([&] {
      trainer = std::make_unique<Trainer>(*experiment_, group_, hardware_, run_, launch_, since_start_);
      if (checkpoint_) trainer->restore(*checkpoint_, chosen["existing"]);
      return Json();
    });
    catch_signals();
    const fs::path backup_path = group_.on_main([&] { return commit_folder(); }).get<std::string>();
    if (!group_.is_main()) make_folder(run_.path);
    run_log_->open(run_.log(group_.rank()));
    announce();

    std::optional<Profiler> profiler;
    if (request_->profile && group_.is_main()) profiler.emplace();
    const TrainOutcome ending = trainer->run(backup_path, request_->progress);
    if (profiler) profiler->report(run_.path);
    const fs::path last = run_.checkpoints().path_of(trainer->step());
    if (ending.finished) {
      log::info("finished step ", trainer->step(), " in ", duration_text(since_start_.seconds()),
                "; the checkpoint is ", last);
      for (const fs::path& path : ending.samples) log::info("wrote ", path);
      return 0;
    }
    log::info(ending.signal == 0 ? "train.max_time is up" : str("stopped by signal ", ending.signal),
              "; saved ", last);
    log::info("resume with: ", resume_command(run_, *experiment_, *request_));
    return ending.signal;
  }

 private:
  Json open_folder() {
    const RunSelection& opening = opening_.emplace(*request_, command_);
    checkpoint_ = opening.checkpoint();
    return {{"run", opening.run().path.string()},
            {"checkpoint", checkpoint_ ? checkpoint_->folder().string() : ""},
            {"existing", opening.continues() ? opening.run().checkpoints().steps() : std::vector<int64_t>()},
            {"history",
             read_history(command_, opening.run(), checkpoint_, opening.continues(), opening.goes_back())}};
  }

  /// A remembered train.threads was chosen for the cores that the run had. If it now has fewer, it takes
  /// those.
  void fit_threads_to_cores() {
    const int64_t cores =
        std::min(usable_cores(), ranks_.core_limit > 0 ? ranks_.core_limit : usable_cores());
    launch_["cores"] = cores;
    int64_t& threads = experiment_->active.settings.train.threads;
    if (!checkpoint_ || threads <= cores || command_.overrides.at("train.threads") != nullptr) return;
    const Json& state = checkpoint_->state();
    const bool remembered = value_at(state.at("config"), "train.threads") == threads;
    // The second holds once a resume has lowered the count.
    const bool fewer = value_at(state, "launch.cores") > cores || state.at("threads") < threads;
    if (remembered && fewer) threads = cores;
  }

  Json prepare(const Json& chosen) {
    const std::string path = chosen["checkpoint"];
    if (!checkpoint_ && !path.empty()) checkpoint_.emplace(path);
    const LaunchPlan plan = plan_launch(command_, run_, checkpoint_, chosen["history"]);
    launch_ = plan.launch.to_json();
    experiment_ = std::make_unique<Experiment>(plan.loaded);
    if (checkpoint_) replay_changes(*experiment_, *checkpoint_, plan);
    fit_threads_to_cores();
    bring_up(*experiment_, {.ranks = ranks_});
    hardware_ = experiment_->hardware;
    if (experiment_->data.has_val()) experiment_->data.val();
    if (!experiment_->input.path.empty())
      list_input(experiment_->input.path);  // Fails now, not at the first sampling.
    if (checkpoint_) {
      changes_ = resume_weights(*experiment_, *checkpoint_);
      experiment_->data.check_changes(checkpoint_->read(data_file));
      warn_of_other_code(*experiment_, *checkpoint_);
    } else {
      load_initial_weights(*experiment_);
    }
    return nullptr;
  }

  Json commit_folder() {
    const fs::path backup_path = opening_ ? opening_->commit() : fs::path();
    Json resume;
    if (checkpoint_) {
      resume = {{"time", time_stamp()},
                {"step", checkpoint_->step()},
                {"from", normal_path(checkpoint_->folder()).string()},
                {"changes", changes_},
                {"plugins_before", checkpoint_->state().at("plugins")}};
    }
    write_record(run_, *experiment_, hardware_, *request_, launch_, resume);
    return backup_path.string();
  }

  void announce() {
    log::info("run      ", run_.path);
    print_summary(*experiment_, hardware_, group_);
    if (checkpoint_) log::info("resuming from ", checkpoint_->folder(), ", after step ", checkpoint_->step());
    for (const auto& [key, change] : changes_.items())
      log::info("  ", key, " was ", change["from"], " and is now ", change["to"]);
    const int64_t done = checkpoint_ ? checkpoint_->step() : 0;
    std::vector<std::string> made;
    for (const Change& change : experiment_->changes | std::views::reverse) {
      if (change.step <= done) made.push_back(str(change.text(), " (step ", change.step, ')'));
    }
    if (!made.empty()) log::info("  the changes so far hold, the latest first: ", join_some(made));
    if (!experiment_->data.has_val() && experiment_->settings().eval_every.amount > 0) {
      log::warn(
          "the config has no data.val, so the run is not validated; eval.every=0 says that this is meant.");
    }
  }

  Stopwatch since_start_;
  const TrainArguments* request_;
  RunLog* run_log_;
  Ranks ranks_;
  LaunchCommand command_;
  Group group_;
  std::unique_ptr<Experiment> experiment_;
  std::optional<RunSelection> opening_;
  RunFolder run_;
  std::optional<Checkpoint> checkpoint_;
  Json launch_;
  Json changes_ = Json::object();
  Hardware hardware_;
};

}  // namespace

double rendezvous_timeout(const TrainArguments& request) {
  const LaunchCommand command(request);
  const auto timeout_in = [](Node tree) {
    Config config(std::move(tree));
    return read_timeout(config.root());
  };
  const double given = timeout_in(command.loaded().config);
  // A resume may keep the timeout that its run had.
  const RunFolder run{request.run_dir};
  if (request.resume.empty() || request.run_dir.empty() || !fs::exists(run.config()) ||
      command.overrides.at("distributed.timeout") != nullptr)
    return given;
  return std::max(given, timeout_in(load_config_file(run.config())));
}

int run_training(const TrainArguments& request, const Ranks& ranks) {
  RunLog run_log;
  try {
    return Job(request, ranks, run_log).run();
  } catch (const std::exception& error) {
    log::record("error: ", describe(error));
    throw;
  }
}

}  // namespace graft::core
