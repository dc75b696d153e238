#include "experiment/model_setup.h"

#include "data/source_options.h"
#include "runtime/device.h"

namespace graft::core {
namespace {

Registry open_registry(const std::vector<fs::path>& first, const LoadedConfig& loaded) {
  Registry registry(plugin_search_path(first));
  for (const PluginRecord& plugin : loaded.recorded_plugins)
    registry.prefer(plugin.kind, plugin.name, plugin.hash);
  std::string flags;
  for (const std::string& place : loaded.suggested_path) flags += " --plugin-path " + shell_word(place);
  if (!flags.empty())
    registry.set_advice(str(" The run had plugins of its own; if you trust them, add", flags, "."));
  return registry;
}

std::string model_name(Config& config) {
  return config.root()["model"].text("plugin", Section::required, "The model; `graft plugins` lists them.");
}

}  // namespace

std::vector<fs::path> read_plugin_path(const LoadedConfig& loaded, Config& config) {
  std::vector<fs::path> path;
  path.reserve(loaded.plugin_path.size());
  for (const fs::path& place : loaded.plugin_path) path.push_back(normal_path(place));
  for (const std::string& place : config.root().texts(
           "plugin_path", "Folders, or files, where plugins are looked for first.", Option::Type::path))
    path.emplace_back(place);
  return path;
}

ModelSetup::ModelSetup(const LoadedConfig& loaded)
    : config(loaded.config),
      plugin_path(read_plugin_path(loaded, config)),
      registry(open_registry(plugin_path, loaded)),
      frozen(plugin_path, loaded.checkpoint),
      model(registry.load("model", model_name(config)), config.root()["model"], config.root()["sample"]) {
  config.add_defaults(model.structure().defaults);
  config.add_defaults(inherited_source(loaded.config));
}

void ModelSetup::build_model(const Json& data_description, uint64_t seed, Arrays earlier_files) {
  const Key key = Key(seed) / "init";
  seed_generator(key);
  model.build(data_description, frozen.opener(key), std::move(earlier_files));
}

}  // namespace graft::core
