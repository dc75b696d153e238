// What a command starts from: a config file, a run or a checkpoint.
#pragma once

#include "checkpoint/run_folder.h"
#include "pretrained/description.h"
#include "train/changes.h"

namespace graft::core {

/// The arguments that most commands share.
struct Request {
  fs::path from;
  std::vector<std::string> overrides;
  std::vector<fs::path> plugin_path;
};

struct Origin {
  /// With the overrides applied.
  Node config;
  std::optional<Checkpoint> checkpoint;
  std::vector<fs::path> plugin_path;
  /// Where the run found its plugins. It is only ever suggested: a plugin is code, and a folder
  /// that someone hands over must not choose what is loaded.
  std::vector<std::string> suggested_path;
  /// What a checkpoint was made with. Among the libraries on the plugin path, those are preferred.
  Json recorded_plugins = Json::array();
  /// The changes that the run which is resumed has accepted. They hold whatever config is given.
  std::vector<Change> accepted;
  /// What comes with the weights of --weights or `init`, the main network's first.
  std::vector<WeightsDescription> weights;
  /// Whether the command goes on to train.
  bool trains = true;
};

/// A checkpoint itself, or a run's newest sound one, checked. Anything else is an InputError.
Checkpoint open_checkpoint(const fs::path& path);

/// The config as the changes up to the checkpoint's step had left it.
Json config_in_effect(const Checkpoint& checkpoint);

/// For commands that use weights: a run or checkpoint brings those, its config and its data's description.
Origin open_origin(const Request& request);
/// The same with a checkpoint that is open already, in place of `request.from`.
Origin open_origin(const Request& request, Checkpoint checkpoint);

/// For training: a run stands for its config.yaml, and a checkpoint for its config.
Origin open_config(const Request& request);

}  // namespace graft::core
