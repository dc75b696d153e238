// The component under test, and the config that it is tested with.
#pragma once

#include "check/check.h"
#include "plugin/kinds.h"
#include "plugin/registry.h"

namespace graft::core {

/// Steps in a check's training run.
inline constexpr int64_t check_steps = 4;

struct CheckTarget {
  /// Runs `body` in a child process, within the time limit.
  Json isolated(const std::function<Json()>& body) const;
  /// For a child: loads the component.
  Component load() const;

  /// Chooses `config`, and makes its run small. It tries the user's config if that uses the component,
  /// and else the model's smoke recipe, generated images and generated clips; what is no model gets
  /// `stand_in`. If the component accepts none of the generated ones, that is an InputError.
  void choose_config();
  /// For a child: writes `config` as a file in the scratch folder, and returns its path.
  fs::path write_config() const;
  LoadedConfig loaded() const { return {.config = config, .plugin_path = plugin_path}; }

  const CheckArguments* arguments;
  std::string kind;
  std::string name;  ///< With its pin, if the user gave one.
  PluginFile file;
  std::vector<fs::path> plugin_path;
  /// A temporary folder for this target's checks.
  fs::path scratch;
  /// The user's config, if it names the component.
  std::optional<Node> user_config;
  Node config;
};

}  // namespace graft::core
