// How a run was launched, and the config that a resume goes on with:
//
//   1. It starts from the run's saved config.
//   2. The config file is compared with the values that it had before, and only its edits are applied.
//   3. The overrides are applied. One that a requeued command merely repeats does not undo a live change.
//   4. What a past entry of `changes` would hide becomes a change at the next step.
#pragma once

#include "experiment/loaded_config.h"

namespace graft::core {

/// The config and the overrides of one command, not yet merged.
struct LaunchCommand {
  explicit LaunchCommand(const ConfigArguments& arguments);

  /// What a fresh run starts from.
  LoadedConfig loaded() const;

  fs::path path;  ///< The file that holds the config: the user's own, a run's config.yaml, or a state.json.
  bool is_saved;  ///< Whether `path` is a run's config.yaml or a state.json.
  LoadedConfig file;
  Node overrides;
};

/// The record of a new run in `run`.
LaunchRecord new_launch(const LaunchCommand& command, const fs::path& run);
/// From a folder's run.json. For a run of 1.0.0, it is what its last command line tells.
LaunchRecord read_launch(const RunFolder& run);

/// Whether the command names the file that started the run, which is now in `folder`.
bool has_same_config(const LaunchRecord& launch, const LaunchCommand& command, const fs::path& folder);
/// Whether it has the overrides that started the run, apart from train.steps and train.max_time.
bool has_same_overrides(const LaunchRecord& launch, const LaunchCommand& command);

/// Remembered overrides as a tree, without train.steps and train.max_time.
Node without_length(const Json& overrides);

/// What a command finds of an earlier run. Rank 0 reads it, and passes it to the others.
struct RunHistory {
  LaunchRecord launch;
  bool continues = false;   ///< The run goes on in its own folder, and is not branched off.
  bool reads_file = false;  ///< The command names a config file of the user's, and not the run's own.
  std::string config_path;
  std::optional<std::string>
      config;  ///< The text of the run's config.yaml, if that is newer than the checkpoint's.

  static void fields(auto& self, const auto& field) {
    field.required("launch", self.launch);
    field.required("continues", self.continues);
    field.required("reads_file", self.reads_file);
    field.required("config_path", self.config_path);
    field.optional("config", self.config);
  }
};

/// Empty for a fresh run.
std::optional<RunHistory> read_history(const LaunchCommand& command, const RunFolder& run,
                                       const std::optional<Checkpoint>& checkpoint, bool continues,
                                       bool goes_back);

/// What a training command works with.
struct LaunchPlan {
  LoadedConfig loaded;
  LaunchRecord launch;
  /// New values for keys that earlier changes have set.
  Node deferred{.kind = Node::Kind::map};
  /// Terms that were deleted from the file, but that earlier changes build on.
  std::vector<std::string> deleted_terms;
};

LaunchPlan plan_launch(const LaunchCommand& command, const RunFolder& run,
                       const std::optional<Checkpoint>& checkpoint, const std::optional<RunHistory>& history);

}  // namespace graft::core
