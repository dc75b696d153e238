// A config, the plugins that it can reach, and its model: what stays the same for a whole run.
#pragma once

#include "experiment/frozen_models.h"
#include "experiment/loaded_config.h"
#include "plugin/model.h"

namespace graft::core {

/// The places that the command line and then the config put on the plugin path.
std::vector<fs::path> read_plugin_path(const LoadedConfig& loaded, Config& config);

struct ModelSetup {
  /// Creates the model, which reads its options. It makes no tensor yet.
  explicit ModelSetup(const LoadedConfig& loaded);

  /// Makes the model's tensors on the run's device, with their initial values.
  void build_model(const Json& data_description, uint64_t seed, Arrays earlier_files);

  Config config;
  std::vector<fs::path> plugin_path;
  Registry registry;
  FrozenModels frozen;
  Model model;
};

}  // namespace graft::core
