#include "experiment/loaded_config.h"

#include "config/edits.h"

namespace graft::core {
namespace {

bool is_checkpoint(const fs::path& path) {
  return fs::exists(path / state_file) || fs::exists(path / model_file);
}

/// What a null in a run's config removed may have been in a file that is no longer read.
void allow_nulls(Node& tree) {
  tree.may_be_unused = tree.may_be_unused || tree.kind == Node::Kind::null;
  for (Node& child : tree.children) allow_nulls(child);
}

LoadedConfig with_overrides(const ConfigArguments& arguments, Node config,
                            std::vector<std::string> suggested_path, bool from_run) {
  if (from_run) {
    std::erase_if(config.children, [](const Node& child) { return child.key == "plugin_path"; });
    allow_nulls(config);
  }
  apply_overrides(config, arguments.overrides);
  return {.config = std::move(config),
          .plugin_path = arguments.plugin_path,
          .suggested_path = std::move(suggested_path)};
}

LoadedConfig from_checkpoint(const ConfigArguments& arguments, const Checkpoint& checkpoint,
                             const Json& config) {
  LoadedConfig loaded = with_overrides(arguments, tree_of(config, checkpoint.folder() / state_file),
                                       checkpoint.state().plugin_path, true);
  loaded.recorded_plugins = checkpoint.state().plugins;
  return loaded;
}

}  // namespace

Checkpoint open_checkpoint(const fs::path& path) {
  if (!fs::exists(path)) throw InputError(path, " does not exist");
  if (is_checkpoint(path)) {
    Checkpoint checkpoint(path);
    checkpoint.verify();
    return checkpoint;
  }
  const RunFolder run{path};
  if (!run.holds_run()) throw InputError(path, " is neither a run nor a checkpoint");
  std::optional<Checkpoint> newest = run.checkpoints().newest_valid();
  if (!newest) throw InputError("the run ", path, " has no checkpoint yet");
  return std::move(*newest);
}

Json config_in_effect(const Checkpoint& checkpoint) {
  const CheckpointState& state = checkpoint.state();
  Json config = state.in_effect.is_null() ? state.config : state.in_effect;
  config.erase("changes");
  return config;
}

LoadedConfig load_for_inference(const InferenceArguments& arguments) {
  LoadedConfig loaded;
  if (fs::is_directory(arguments.from)) {
    // The device and threads that a run had say nothing of the machine that it is now used on.
    ConfigArguments portable = arguments;
    portable.overrides.clear();
    loaded = load_at_checkpoint(portable, open_checkpoint(arguments.from));
    // Nor need the plugins be at hand that only training uses.
    for (const char* key : {"optim", "log.reporters"}) subtract(loaded.config, nested(key, {}));
    apply_overrides(loaded.config, split("train.device=auto train.threads=0", ' '));
    apply_overrides(loaded.config, arguments.overrides);
  } else {
    loaded = load_for_training(arguments);
  }
  if (loaded.config.at("train.steps") == nullptr)  // A config that is not trained needs no length.
    merge(loaded.config, nested("train.steps", tree_of(1, "graft")));
  loaded.weights_path = arguments.weights;
  loaded.trains = false;
  return loaded;
}

LoadedConfig load_at_checkpoint(const ConfigArguments& arguments, Checkpoint checkpoint) {
  LoadedConfig loaded = from_checkpoint(arguments, checkpoint, config_in_effect(checkpoint));
  loaded.checkpoint = std::move(checkpoint);
  return loaded;
}

LoadedConfig load_for_training(const ConfigArguments& arguments) {
  if (is_checkpoint(arguments.from)) {
    const Checkpoint checkpoint(arguments.from);
    return from_checkpoint(arguments, checkpoint, checkpoint.state().config);
  }
  const bool is_folder = fs::is_directory(arguments.from);
  const RunFolder run{is_folder ? arguments.from : normal_path(arguments.from).parent_path()};
  if (is_folder && !run.holds_run())
    throw InputError(arguments.from, " is a folder, but neither a run nor a checkpoint; name a config file");
  const bool from_run = is_folder || (normal_path(arguments.from) == run.config() && run.holds_run());
  const Json record = from_run ? read_json_object(run.record()) : Json();
  return with_overrides(arguments, load_config_file(is_folder ? run.config() : arguments.from),
                        record.contains("plugin_path") ? record["plugin_path"].get<std::vector<std::string>>()
                                                       : std::vector<std::string>(),
                        from_run);
}

}  // namespace graft::core
