// Each run is a `graft train` in a process of its own, so that none can harm the next.
#include <csignal>

#include "base/log.h"
#include "checkpoint/requests.h"
#include "checkpoint/run_comparison.h"
#include "command.h"
#include "config/edits.h"
#include "launcher.h"
#include "runs.h"
#include "runtime/signals.h"
#include "status.h"
#include "sweep_grid.h"
#include "train/job.h"
#include "train/launch/launch.h"

namespace graft::core {
namespace {

struct SweepArguments : ConfigArguments {
  RunFolder out;  ///< It is no run, but it is locked and asked to stop like one.
  std::string nproc;
};

struct SweepRun {
  Combination combination;
  RunFolder folder;
  bool is_finished = false;
};

/// The runs that the same config file has started in the sweep's folder.
class EarlierRuns {
 public:
  struct Entry {
    RunFolder folder;
    LaunchRecord launch;
    Node overrides;
    Node apart_from_length;
  };

  EarlierRuns(const fs::path& out, const LaunchCommand& command) {
    for (const fs::path& path : list_folder(out)) {
      try {
        const LaunchRecord launch = read_launch({path});
        if (has_same_config(launch, command, path)) {
          entries_.push_back(
              {{path}, launch, tree_of(launch.overrides, ""), without_length(launch.overrides)});
        }
      } catch (const InputError& error) {
        log::warn("passing over a run: ", error.what());
      }
    }
  }

  /// Hands out the run that began with these overrides, once. Unless `exact`, its length may differ.
  std::optional<Entry> take(const Json& overrides, bool exact) {
    const Node wanted = exact ? tree_of(overrides, "") : without_length(overrides);
    const auto found = std::ranges::find_if(entries_, [&](const Entry& entry) {
      return same_value(exact ? entry.overrides : entry.apart_from_length, wanted);
    });
    if (found == entries_.end()) return std::nullopt;
    Entry taken = std::move(*found);
    entries_.erase(found);
    return taken;
  }

 private:
  std::vector<Entry> entries_;
};

/// Whether a run's train.steps is at least the wanted one. Lengths in different units are left to `train`.
bool is_long_enough(const RunFolder& run, const Node* wanted) {
  const Json saved = value_at(read_run_config(run), "train.steps");
  const std::optional<Length> has = parse_length(saved.is_string() ? saved.get<std::string>() : str(saved));
  const std::optional<Length> wants = wanted != nullptr ? parse_length(wanted->text) : std::nullopt;
  return has && wants && has->unit == wants->unit && has->amount >= wants->amount;
}

bool needs_no_training(const EarlierRuns::Entry& earlier, const LaunchCommand& command) {
  try {
    if (read_status(earlier.folder)["state"] != "finished" ||
        !is_long_enough(earlier.folder, command.loaded().config.at("train.steps")))
      return false;
  } catch (const InputError& error) {
    log::warn(error.what());
    return false;
  }
  const Json edits = differences(earlier.launch.values, new_launch(command, earlier.folder.path).values);
  if (!edits.empty()) {
    log::warn(earlier.folder.path, " had finished before ", join_some(keys_of(edits)), " changed in ",
              command.path, "; to train it anew, remove it or choose another --out.");
  }
  return true;
}

/// A start that was killed leaves a folder with only its lock, which serves again.
RunFolder free_run_folder(const fs::path& wanted, std::set<fs::path>& taken) {
  for (int number = 1;; ++number) {
    RunFolder run{number == 1 ? wanted : fs::path(str(wanted, '-', number))};
    const bool is_free =
        !fs::exists(fs::symlink_status(run.path)) || list_folder(run.path) == std::vector{run.lock()};
    if (is_free && taken.insert(run.path).second) return run;
  }
}

/// Finds each combination's run or a folder for it, and checks the configs of all that will train.
std::vector<SweepRun> plan_sweep(const SweepArguments& arguments) {
  const std::vector<Combination> combinations = combinations_of(arguments.overrides);
  LaunchCommand command({.from = arguments.from, .plugin_path = arguments.plugin_path});
  const auto choose = [&](const Combination& combination) {
    command.overrides = parse_overrides(combination.overrides, fs::current_path());
  };

  // A run goes to a combination of another length only if none has its own.
  EarlierRuns earlier(arguments.out.path, command);
  std::vector<std::optional<EarlierRuns::Entry>> found(combinations.size());
  const bool varies_length = matches("*train.steps=*", combinations[0].text);
  for (const bool exact : {true, false}) {
    for (size_t i = 0; i < combinations.size(); ++i) {
      if (found[i] || (!exact && varies_length)) continue;
      choose(combinations[i]);
      found[i] = earlier.take(new_launch(command, arguments.out.path).overrides, exact);
    }
  }

  std::vector<SweepRun> runs;
  std::set<fs::path> taken;
  for (const Combination& combination : combinations) {
    const std::optional<EarlierRuns::Entry>& entry = found[runs.size()];
    try {
      choose(combination);
      const bool is_finished = entry && needs_no_training(*entry, command);
      if (!is_finished) check_training_config(command.loaded());
      runs.push_back(
          {combination,
           entry ? entry->folder : free_run_folder(arguments.out.path / combination.folder_name, taken),
           is_finished});
    } catch (const InputError& error) {
      throw InputError("for ", combination.text, ": ", error.what());
    }
  }
  return runs;
}

std::vector<std::string> command_for(const SweepRun& run, const SweepArguments& arguments) {
  std::vector<std::string> words{command_line()[0], "train", arguments.from};
  words.insert(words.end(), run.combination.overrides.begin(), run.combination.overrides.end());
  words.insert(words.end(), {"--run-dir", run.folder.path, "--resume", "auto"});
  for (const fs::path& place : arguments.plugin_path) words.insert(words.end(), {"--plugin-path", place});
  if (!arguments.nproc.empty()) words.insert(words.end(), {"--nproc", arguments.nproc});
  if (log::verbose()) words.emplace_back("--verbose");
  return words;
}

struct SweepOutcome {
  int signal = 0;  ///< That has stopped it.
  std::vector<std::string> failed;
  bool only_bad_input = true;
};

SweepOutcome train_in_turn(const std::vector<SweepRun>& runs, const SweepArguments& arguments) {
  const StopListener listener(arguments.out);
  const auto notice_request = [&] {
    if (listener.is_asked()) request_stop();
  };
  catch_signals();
  SweepOutcome outcome;
  for (size_t number = 0; const SweepRun& run : runs) {
    const std::string lead = str("sweep    ", ++number, " of ", runs.size(), ": ", run.combination.text);
    log::info(lead, run.is_finished ? " is finished already" : "");
    if (run.is_finished) continue;
    const int status = run_again(command_for(run, arguments), notice_request);
    const bool was_stopped = status == 128 + SIGINT || status == 128 + SIGTERM || status == 128 + SIGHUP;
    outcome.signal = was_stopped ? status - 128 : stop_signal();
    if (outcome.signal != 0) break;
    if (status == 0) continue;
    if (status > 128) log::warn(run.folder.path, " was killed by signal ", status - 128, '.');
    outcome.failed.push_back(run.combination.text);
    outcome.only_bad_input = outcome.only_bad_input && status == 2;
  }
  return outcome;
}

int run_sweep(const SweepArguments& arguments) {
  expect_signals();
  const RunFolder& out = arguments.out;
  if (read_ranks(environment).size > 1)
    throw InputError("a sweep starts its ranks itself; give it --nproc, and leave the launcher out");
  process_count(arguments.nproc);
  if (fs::exists(out.path) && !fs::is_directory(out.path)) throw InputError("--out ", out.path, " is a file");
  if (out.holds_run()) throw InputError("--out ", out.path, " is a run; name a folder for the sweep's runs");
  if (out.is_locked()) throw InputError("another job is running in ", out.path, "; `graft stop` ends it");
  const std::vector<SweepRun> runs = plan_sweep(arguments);

  const RunLock lock(out);
  const SweepOutcome outcome = train_in_turn(runs, arguments);
  if (outcome.signal != 0) log::info("the sweep is stopped; the same command goes on with it");
  print('\n' + runs_table(out.path));
  if (!outcome.failed.empty()) {
    log::write(log::Level::error, str(outcome.failed.size(), " of ", runs.size(), " runs failed: ",
                                      join_some(outcome.failed), ". The same command tries them again."));
  }
  if (outcome.signal != 0) return 128 + outcome.signal;
  if (outcome.failed.empty()) return 0;
  return outcome.only_bad_input ? 2 : 1;
}

}  // namespace

void define_sweep(Command& command) {
  auto& arguments = command.make<SweepArguments>();
  command.required("CONFIG", arguments.from, "A config file. An override may list values, as in seed=1,2,3");
  command.overrides(arguments);
  command.required("--out DIR", arguments.out.path, "The folder for the runs");
  command.optional("--nproc N", arguments.nproc, "Ranks for each run, or auto for one on each GPU");
  command.action([&] { return run_sweep(arguments); });
}

}  // namespace graft::core
