// How a run was launched, and the config that a resume goes on with:
//
//   1. It starts from the run's saved config.
//   2. The config file is compared with the values that it had before, and only its edits are applied.
//   3. The overrides are applied. One that a requeued command merely repeats does not undo a live change.
//   4. What a past entry of `changes` would hide becomes a change at the next step.
#pragma once

#include "experiment/loaded_config.h"

namespace graft::core {

/// The config and the overrides of one command, apart.
struct LaunchCommand {
  explicit LaunchCommand(const ConfigArguments& request);

  /// What a fresh run starts from.
  LoadedConfig loaded() const;

  fs::path path;  ///< The file that holds the config: the user's own, a run's config.yaml, or a state.json.
  bool is_saved;  ///< Whether it is one of the last two.
  LoadedConfig file;
  Node overrides;
};

/// What run.json and each checkpoint remember.
struct Launch {
  /// That of a new run in `run`.
  static Launch begin(const LaunchCommand& command, const fs::path& run);
  static Launch from_json(const Json& json);
  /// From a folder's run.json. For a run of 1.0.0, it is what its last command line tells.
  static Launch of_run(const RunFolder& run);
  Json to_json() const;

  /// Whether the command names the file that started the run, which is now in `folder`.
  bool has_config_of(const LaunchCommand& command, const fs::path& folder) const;
  /// Whether it has the overrides that started the run, apart from train.steps and train.max_time.
  bool has_overrides_of(const LaunchCommand& command) const;

  std::string config;               ///< The file that started the run; "" if it is not known.
  std::string run;                  ///< Where the run was then.
  Json overrides = Json::object();  ///< Those of the first command.

  Json values;  ///< Of the config file when a command last named it; null if they are not known.
  std::set<std::string> folders;     ///< Where its relative paths started.
  Json overridden = Json::object();  ///< All overrides so far; null if they are not known.

  std::string latest_config;  ///< Of the latest command.
  Json latest_overrides = Json::object();
};

/// Remembered overrides as a tree, without train.steps and train.max_time.
Node without_length(const Json& overrides);

/// What a command finds of an earlier run. Rank 0 reads it, and passes it to the others.
Json read_history(const LaunchCommand& command, const RunFolder& run,
                  const std::optional<Checkpoint>& checkpoint, bool continues, bool goes_back);

/// What a training command works with.
struct LaunchPlan {
  LoadedConfig loaded;
  Launch launch;
  /// New values for keys that earlier changes have set.
  Node deferred{.kind = Node::Kind::map};
  /// Terms that were deleted from the file, but that earlier changes build on.
  std::vector<std::string> deleted_terms;
};

LaunchPlan plan_launch(const LaunchCommand& command, const RunFolder& run,
                       const std::optional<Checkpoint>& checkpoint, const Json& history);

}  // namespace graft::core
