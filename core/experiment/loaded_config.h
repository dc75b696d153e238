// Reads the config that a command starts from: a config file, a run or a checkpoint.
#pragma once

#include "checkpoint/run_folder.h"
#include "experiment/changes.h"
#include "pretrained/description.h"

namespace graft::core {

/// The arguments that most commands share.
struct ConfigArguments {
  fs::path from;
  std::vector<std::string> overrides;
  std::vector<fs::path> plugin_path;
};

/// For the commands that use a trained model.
struct InferenceArguments : ConfigArguments {
  fs::path weights;
  bool no_ema = false;
};

struct LoadedConfig {
  /// With the overrides applied.
  Node config;
  std::optional<Checkpoint> checkpoint;
  std::vector<fs::path> plugin_path;
  /// Where the run found its plugins. It is only ever suggested: a plugin is code, and a folder
  /// that someone hands over must not choose what is loaded.
  std::vector<std::string> suggested_path;
  /// What a checkpoint was made with. Among the libraries on the plugin path, those are preferred.
  std::vector<PluginRecord> recorded_plugins;
  /// The changes that the run which is resumed has accepted. They hold whatever config is given.
  std::vector<Change> accepted;
  /// The weights that the command line names, if any.
  fs::path weights_path;
  /// The descriptions of those weights or of `init`'s, the main network's first. Experiment fills it in.
  std::vector<WeightsDescription> weights;
  /// Whether the command goes on to train.
  bool trains = true;
};

/// A checkpoint, or a run's newest valid one, with its checksums verified. Anything else is an InputError.
Checkpoint open_checkpoint(const fs::path& path);

/// The config as the changes up to the checkpoint's step had left it.
Json config_in_effect(const Checkpoint& checkpoint);

/// A run stands for its config.yaml, and a checkpoint for its config.
LoadedConfig load_for_training(const ConfigArguments& arguments);

/// A run or checkpoint also brings its weights and the description of its data, but not its device or
/// threads.
LoadedConfig load_for_inference(const InferenceArguments& arguments);

/// The config that was in effect at a checkpoint which is open already.
LoadedConfig load_at_checkpoint(const ConfigArguments& arguments, Checkpoint checkpoint);

}  // namespace graft::core
