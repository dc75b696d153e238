// `graft train`, from the command line to the first step.
#include "base/log.h"
#include "distributed/launcher.h"
#include "train/import.h"
#include "train/run_opening.h"
#include "train/signals.h"
#include "train/trainer.h"
#include "train/weights.h"

namespace graft::core {
namespace {

int process_count(const std::string& nproc) {
  if (nproc.empty()) return 1;
  if (nproc == "auto") return std::max(1, gpu_count());
  const std::optional<double> count = parse_number(nproc);
  if (!count || *count < 1 || *count > 1024 || *count != std::floor(*count))
    throw InputError("--nproc must be auto or a count from 1 to 1024, but it is '", nproc, "'");
  return static_cast<int>(*count);
}

std::vector<std::string> keys_of(const Json& object) {
  std::vector<std::string> keys;
  for (const auto& item : object.items()) keys.push_back(item.key());
  return keys;
}

/// Ranks that differ would train nonsense, or hang.
void confirm_agreement(const Experiment& experiment, const Group& group) {
  Json mine = {{"config", experiment.saved_config()},
               {"data", experiment.data_description()},
               {"graft", version()},
               {"libtorch", libtorch_version()}};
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

/// Puts the checkpoint's weights in place, and returns how the config differs from the checkpoint's.
/// A change that cannot take effect is refused by name.
Json resume_weights(const Experiment& experiment, const Checkpoint& checkpoint) {
  const Json changes = differences(checkpoint.state()["config"], experiment.saved_config());
  const auto refuse = [&](const std::string& key, const std::string& why) {
    throw InputError("cannot resume ", checkpoint.folder(), " with ", key, " changed from ",
                     changes[key]["from"], " to ", changes[key]["to"], ": ", why, ".");
  };
  std::vector<std::string> suspects;
  for (const auto& [key, change] : changes.items()) {
    if (key == "model.plugin") refuse(key, "its weights are another model's");
    if ((key == "init" || key.starts_with("init.")) && !change["to"].is_null())
      refuse(key, "init applies only to a fresh run");
    if (matches("optim.*.use", key) && split(key, '.').size() == 3 &&
        (change["from"] == "sgd" || change["to"] == "sgd"))
      refuse(key, "the saved optimizer state does not fit; start a new run with init");
    if (key.starts_with("model.") || key.starts_with("data.train."))
      suspects.push_back(str(key, " (", change["from"], " before, now ", change["to"], ')'));
  }
  if (experiment.timeline.total_steps < checkpoint.step()) {
    throw InputError("cannot resume ", checkpoint.folder(), " with train.steps at ",
                     experiment.timeline.total_steps, ": it is already at step ", checkpoint.step(), ".");
  }

  Arrays saved = checkpoint.read(model_file);
  // Another loss under an old term's name starts from its own state.
  std::erase_if(saved, [&](const auto& entry) {
    return entry.first.starts_with("losses.") &&
           changes.contains(str("losses.", split(entry.first, '.')[1], ".use"));
  });
  if (const std::string misfit = restore_variables(experiment, saved); !misfit.empty()) {
    throw InputError("cannot resume ", checkpoint.folder(),
                     suspects.empty() ? ", because the plugin or the data has changed"
                                      : " with a change of " + join_some(suspects),
                     ". The saved tensors do not fit: ", misfit, ".");
  }
  return changes;
}

/// What a resume changes besides the config.
void warn_of_drift(const Experiment& experiment, const Checkpoint& checkpoint) {
  for (const Json& now : experiment.plugin_records()) {
    for (const Json& before : checkpoint.state().at("plugins")) {
      if (before["name"] == now["name"] && before["kind"] == now["kind"] && before["hash"] != now["hash"]) {
        log::warn("the ", now["kind"].get<std::string>(), " ", now["name"],
                  " comes from another build than the checkpoint's (version ", before["version"], " then, ",
                  now["version"], " now).");
      }
    }
  }
  const Json changed = differences(checkpoint.state()["data"], experiment.data_description());
  if (!changed.empty())
    log::warn("the training data differs from the checkpoint's in: ", join(keys_of(changed)), ".");
}

void print_summary(Experiment& experiment, const Hardware& hardware, const Group& group) {
  const TrainSettings& train = experiment.settings.train;
  log::info("device   ", hardware.device, ", ", train.precision, "; ranks ", group.size(), ", threads ",
            hardware.threads, ", loader workers ", hardware.workers);
  log::info("data     ", experiment.train_data().summary());
  if (experiment.has_val_data()) log::info("val      ", experiment.val_data().summary());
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
  log::info("model    ", experiment.model.name(), ": ", join(networks));
  std::vector<std::string> terms;
  terms.reserve(experiment.terms.size());
  for (const Term& term : experiment.terms) {
    terms.push_back(
        str(term.name, " = ", term.weight == 1 ? "" : str(term.weight, " x "), term.loss->name()));
  }
  log::info("losses   ", join(terms));

  const int64_t most = share_of(train.batch_size, 0, group.size()).count;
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
                  const TrainRequest& request, const Json& resume) {
  const Json before = read_json_object(run.record());
  Json record = {{"graft", version()},
                 {"libtorch", libtorch_version()},
                 {"abi", str(GRAFT_ABI_MAJOR, '.', GRAFT_ABI_MINOR)},
                 {"plugins", experiment.plugin_records()},
                 {"plugin_path", experiment.own_plugin_path()},
                 {"device", hardware.device},
                 {"world_size", experiment.world_size},
                 {"threads", hardware.threads},
                 {"command", request.command_line},
                 {"resumes", Json::array()}};
  if (before.contains("resumes")) record["resumes"] = before["resumes"];
  if (!resume.is_null()) record["resumes"].push_back(resume);
  write_file(run.record(), to_text(record, true) + '\n');  // First: it is what marks the folder as a run.
  write_file(run.config(), to_yaml(experiment.saved_config()));
}

std::string resume_command(const RunFolder& run, const Experiment& experiment, const TrainRequest& request) {
  const std::string folder = shell_word(normal_path(run.path));
  std::string command = str(shell_word(own_program()), " train ", folder, "/config.yaml --run-dir ", folder,
                            " --resume latest");
  for (const fs::path& place : experiment.plugin_path) command += " --plugin-path " + shell_word(place);
  return request.nproc.empty() ? command : command + " --nproc " + request.nproc;
}

/// One rank's part in a training command.
class Job {
 public:
  Job(const TrainRequest& request, const Ranks& ranks)
      : request_(&request),
        ranks_(ranks),
        experiment_(with_imported_options(open_config(request))),
        group_(ranks, experiment_.settings.timeout) {
    experiment_.rank = ranks.rank;
    experiment_.world_size = ranks.size;
  }

  int run() {
    const Json chosen = group_.on_main([&] { return open_folder(); });
    run_.path = chosen["run"].get<std::string>();
    group_.together([&] { return prepare(chosen["checkpoint"]); });
    confirm_agreement(experiment_, group_);
    if (hardware_.device != "cpu") group_.use_gpus();
    group_.broadcast(tensors_of(experiment_.variables()));

    std::unique_ptr<Trainer> trainer;
    group_.together([&] {
      trainer = std::make_unique<Trainer>(experiment_, group_, hardware_, run_, since_start_);
      if (checkpoint_) trainer->restore(*checkpoint_, chosen["existing"]);
      return Json();
    });
    catch_signals();
    const fs::path shelter = group_.on_main([&] { return commit_folder(); }).get<std::string>();
    if (!group_.is_main()) make_folder(run_.path);
    log::open_file(run_.log(group_.rank()));
    announce();

    const Ending ending = trainer->run(shelter);
    const fs::path last = run_.checkpoints().path_of(trainer->step());
    if (ending.finished) {
      log::info("finished step ", trainer->step(), " in ", duration_text(since_start_.seconds()),
                "; the checkpoint is ", last);
      for (const fs::path& path : ending.samples) log::info("wrote ", path);
      return 0;
    }
    log::info(ending.signal == 0 ? "train.max_time is up" : str("stopped by signal ", ending.signal),
              "; saved ", last, "\nresume with: ", resume_command(run_, experiment_, *request_));
    return ending.signal == 0 ? 0 : 128 + ending.signal;
  }

 private:
  Json open_folder() {
    const RunOpening& opening = opening_.emplace(*request_);
    checkpoint_ = opening.checkpoint();
    return {{"run", opening.run().path.string()},
            {"checkpoint", checkpoint_ ? checkpoint_->folder().string() : ""},
            {"existing", opening.continues() ? opening.run().checkpoints().steps() : std::vector<int64_t>()}};
  }

  Json prepare(const std::string& checkpoint_path) {
    if (!checkpoint_ && !checkpoint_path.empty()) checkpoint_.emplace(checkpoint_path);
    const bool same_ranks = checkpoint_ && checkpoint_->state().at("world_size") == group_.size();
    hardware_ = set_up_device(experiment_.settings.train, ranks_,
                              same_ranks ? checkpoint_->state().at("threads").get<int64_t>() : 0);
    hardware_.workers = experiment_.loader.workers.value_or(hardware_.workers);

    experiment_.build_model(experiment_.train_data().description());
    experiment_.build_losses();
    experiment_.measure_timeline();
    if (experiment_.has_val_data()) experiment_.val_data();
    if (!experiment_.input.path.empty())
      list_input(experiment_.input.path);  // Fails now, not at the first sampling.
    if (checkpoint_) {
      changes_ = resume_weights(experiment_, *checkpoint_);
      warn_of_drift(experiment_, *checkpoint_);
    } else {
      load_initial_weights(experiment_);
    }
    return nullptr;
  }

  Json commit_folder() {
    const fs::path shelter = opening_ ? opening_->commit() : fs::path();
    Json resume;
    if (checkpoint_) {
      resume = {{"time", time_stamp()},
                {"step", checkpoint_->step()},
                {"from", normal_path(checkpoint_->folder()).string()},
                {"changes", changes_},
                {"plugins_before", checkpoint_->state().at("plugins")}};
    }
    write_record(run_, experiment_, hardware_, *request_, resume);
    return shelter.string();
  }

  void announce() {
    log::info("run      ", run_.path);
    print_summary(experiment_, hardware_, group_);
    if (checkpoint_) log::info("resuming from ", checkpoint_->folder(), ", after step ", checkpoint_->step());
    for (const auto& [key, change] : changes_.items())
      log::info("  ", key, " was ", change["from"], " and is now ", change["to"]);
    if (!experiment_.has_val_data() && experiment_.settings.eval_every.amount > 0) {
      log::warn(
          "the config has no data.val, so the run is not validated; eval.every=0 says that this is meant.");
    }
  }

  Stopwatch since_start_;
  const TrainRequest* request_;
  Ranks ranks_;
  Experiment experiment_;
  Group group_;
  std::optional<RunOpening> opening_;
  RunFolder run_;
  std::optional<Checkpoint> checkpoint_;
  Json changes_ = Json::object();
  Hardware hardware_;
};

}  // namespace

int train(const TrainRequest& request) {
  expect_signals();
  const Ranks ranks = read_ranks(environment);
  log::set_rank(ranks.rank);
  if (const int count = is_launched_rank() ? 1 : process_count(request.nproc); count > 1) {
    if (ranks.size > 1) {
      throw InputError("--nproc starts the ranks itself, but a launcher has already started ", ranks.size,
                       "; leave one of them out");
    }
    const Experiment checked(open_config(request));  // So that a bad config is reported once.
    return launch_ranks(count, request.command_line);
  }
  return Job(request, ranks).run();
}

}  // namespace graft::core
