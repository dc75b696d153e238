#include "train/origin.h"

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

Origin finish(const Request& request, Node config, const Json& record, bool from_run) {
  if (from_run) {
    std::erase_if(config.children, [](const Node& child) { return child.key == "plugin_path"; });
    allow_nulls(config);
  }
  apply_overrides(config, request.overrides);
  Origin origin{.config = std::move(config), .plugin_path = request.plugin_path};
  if (record.contains("plugin_path")) record["plugin_path"].get_to(origin.suggested_path);
  return origin;
}

Origin from_checkpoint(const Request& request, const Checkpoint& checkpoint, const Json& config) {
  Origin origin =
      finish(request, tree_of(config, checkpoint.folder() / state_file), checkpoint.state(), true);
  origin.recorded_plugins = checkpoint.state().at("plugins");
  return origin;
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
  std::optional<Checkpoint> newest = run.checkpoints().newest_sound();
  if (!newest) throw InputError("the run ", path, " has no checkpoint yet");
  return std::move(*newest);
}

Json config_in_effect(const Checkpoint& checkpoint) {
  const Json& state = checkpoint.state();
  Json config = state.at(state.contains("in_effect") ? "in_effect" : "config");
  config.erase("changes");
  return config;
}

Origin open_origin(const Request& request) {
  return fs::is_directory(request.from) ? open_origin(request, open_checkpoint(request.from))
                                        : open_config(request);
}

Origin open_origin(const Request& request, Checkpoint checkpoint) {
  Origin origin = from_checkpoint(request, checkpoint, config_in_effect(checkpoint));
  origin.checkpoint = std::move(checkpoint);
  return origin;
}

Origin open_config(const Request& request) {
  if (is_checkpoint(request.from)) {
    const Checkpoint checkpoint(request.from);
    return from_checkpoint(request, checkpoint, checkpoint.state().at("config"));
  }
  const bool is_folder = fs::is_directory(request.from);
  const RunFolder run{is_folder ? request.from : normal_path(request.from).parent_path()};
  if (is_folder && !run.holds_run())
    throw InputError(request.from, " is a folder, but neither a run nor a checkpoint; name a config file");
  const bool from_run = is_folder || (normal_path(request.from) == run.config() && run.holds_run());
  return finish(request, load_config_file(is_folder ? run.config() : request.from),
                from_run ? read_json_object(run.record()) : Json(), from_run);
}

}  // namespace graft::core
