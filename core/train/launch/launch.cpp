#include "train/launch/launch.h"

#include "base/file.h"
#include "base/log.h"
#include "config/edits.h"

namespace graft::core {
namespace {

/// Keys that `saved` has too were accepted once. So it is no mistake if other settings leave one unread now,
/// or if a null has already done its removing.
void allow_unused(Node& tree, const Node& saved, bool only_nulls = false) {
  std::unordered_map<std::string_view, const Node*> known;
  for (const Node& child : saved.children) known[child.key] = &child;
  for (Node& child : tree.children) {
    const auto match = known.find(child.key);
    if (match == known.end()) continue;
    if (!only_nulls || child.kind == Node::Kind::null) child.may_be_unused = true;
    if (child.is_map()) allow_unused(child, *match->second, only_nulls);
  }
}

/// Moves the entries of `changes` that a job has recorded itself out of a config.
void take_accepted(Node& config, std::vector<Change>& accepted) {
  Node* list = config.find("changes");
  for (Change& change : read_changes(list)) {
    if (!change.accepted.empty()) accepted.push_back(std::move(change));
  }
  if (list != nullptr)
    std::erase_if(list->children, [](const Node& entry) { return entry.find("accepted") != nullptr; });
}

/// The keys of a term, of a schedule or of a list make sense only together.
std::string scope_of(const std::string& key) {
  std::vector<std::string> parts = split(key, '.');
  parts.resize(std::min<size_t>(parts.size(), parts[0] == "losses" || parts[0] == "log" ? 2 : 3));
  return join(parts, ".");
}

/// The checkpoint holds what `init` brought and the frozen models, under the paths that they had.
std::set<std::string> fixed_paths(const Checkpoint& checkpoint) {
  std::set<std::string> paths;
  for (const Json& path : checkpoint.state().config.value("init", Json())) {
    if (path.is_string()) paths.insert(path.get<std::string>());
  }
  for (const FrozenModelRecord& record : checkpoint.state().opened) paths.insert(record.path);
  return paths;
}

/// For a run that does not remember the file's values: those that differ, unless they were overridden.
Node presumed_edits(const LaunchCommand& command, const LaunchRecord& launch, const Node& saved) {
  Node file = command.file.config;
  const Node overridden = tree_of(launch.overridden, "");
  if (overridden.is_map()) merge(file, overridden);
  Node edits = differing_entries(file, saved);
  subtract(edits, overridden);
  if (overridden.is_map()) return edits;

  subtract(edits, command.overrides);
  std::vector<std::string> keys;
  for (const auto& [key, value] : leaves_of(edits)) {
    if (key != "changes" && key != "plugin_path" && value->stale == 0) keys.push_back(key);
  }
  if (!keys.empty()) {
    log::warn("the run keeps its own ", join_some(keys, 10), ", where ", command.path,
              " differs: it has no record of which were overrides. An override changes them.");
  }
  return {.kind = Node::Kind::map};
}

/// Those overrides that the latest command had too, if this one is that command again, perhaps with more.
Node repeated_overrides(const LaunchCommand& command, const LaunchRecord& launch) {
  Node earlier = tree_of(launch.latest_overrides, "");
  Node dropped = without_length(launch.latest_overrides);
  subtract(dropped, command.overrides);
  if (launch.latest_config != command.path || !dropped.children.empty()) return {.kind = Node::Kind::map};
  subtract(earlier, command.overrides, [](const Node& a, const Node& b) { return !same_value(a, b); });
  return earlier;
}

/// Makes sure that no entry of `changes` undoes the `updates`, and takes those out that must become a change.
Node defer_hidden(Node& updates, const Node& repeated, LoadedConfig& loaded, int64_t step) {
  const Node* planned = updates.find("changes");
  std::vector<Change> changes = read_changes(planned != nullptr ? planned : loaded.config.find("changes"));
  changes.insert(changes.end(), loaded.accepted.begin(), loaded.accepted.end());

  Node fresh = updates;
  subtract(fresh, repeated, same_value);
  for (Change& change : loaded.accepted) {
    if (change.step > step) subtract(change.set, fresh);
  }
  std::erase_if(loaded.accepted, [](const Change& change) { return change.set.children.empty(); });

  Node deferred{.kind = Node::Kind::map};
  for (const Change& change : changes) {
    if (change.step > step + 1) continue;
    for (const auto& [key, value] : leaves_of(change.set)) move_entry(updates, scope_of(key), deferred);
  }
  subtract(deferred, repeated, same_value);
  return deferred;
}

/// Puts back the terms that `config` has lost and that its changes still refer to, and returns their keys.
std::vector<std::string> restore_changed_terms(LoadedConfig& loaded, const Node& before, int64_t step) {
  std::vector<Change> changes = read_changes(loaded.config.find("changes"));
  std::erase_if(changes, [&](const Change& change) { return change.step > step; });
  changes.insert(changes.end(), loaded.accepted.begin(), loaded.accepted.end());
  std::vector<std::string> terms;
  for (const Change& change : changes) {
    for (const auto& [key, value] : leaves_of(change.set)) {
      const std::string term = scope_of(key);
      if (!term.starts_with("losses.") || before.at(term) == nullptr || loaded.config.at(term) != nullptr)
        continue;
      merge(loaded.config, nested(term, *before.at(term)));
      terms.push_back(term);
    }
  }
  return terms;
}

/// The launch of a run that goes on, or of one that branches off it, once it has taken in this command.
LaunchRecord next_launch(LaunchRecord launch, const LaunchRecord& begun, const RunHistory& history) {
  if (history.reads_file) {
    launch.values = begun.values;
    launch.folders = begun.folders;
    if (launch.overridden.is_null()) launch.overridden = Json::object();
  }
  if (!history.continues || (launch.config.empty() && history.reads_file)) {
    launch.config = begun.config;
    launch.run = begun.run;
    launch.overrides = begun.overrides;
  }
  if (!launch.overridden.is_null()) launch.overridden.update(begun.overrides, /*merge_objects=*/true);
  launch.latest_config = begun.latest_config;
  launch.latest_overrides = begun.latest_overrides;
  return launch;
}

}  // namespace

std::optional<RunHistory> read_history(const LaunchCommand& command, const RunFolder& run,
                                       const std::optional<Checkpoint>& checkpoint, bool continues,
                                       bool goes_back) {
  if (!continues && !checkpoint) return std::nullopt;
  const RunFolder home{
      continues || !checkpoint ? run.path : fs::canonical(checkpoint->folder()).parent_path().parent_path()};
  const fs::path named = command.path.parent_path();
  const bool names_home = command.is_saved && is_same_folder(named, home.path);
  // config.yaml is the checkpoint's config, with what was changed after the last save or edited by hand.
  const bool takes_newest = (names_home || (continues && !goes_back)) && fs::exists(home.config());

  const std::optional<LaunchRecord> recorded = checkpoint ? checkpoint->state().launch : std::nullopt;
  const LaunchRecord launch =
      recorded && !(takes_newest && fs::exists(home.record())) ? *recorded : read_launch(home);
  const bool is_own =
      names_home || (command.is_saved && (launch.config == command.path ||
                                          is_same_folder(named.parent_path().parent_path(), home.path) ||
                                          (checkpoint && is_same_folder(named, checkpoint->folder()))));
  return RunHistory{launch, continues, !is_own, home.config(),
                    takes_newest ? std::optional(read_file(home.config(), largest_config)) : std::nullopt};
}

LaunchPlan plan_launch(const LaunchCommand& command, const RunFolder& run,
                       const std::optional<Checkpoint>& checkpoint,
                       const std::optional<RunHistory>& history) {
  LaunchPlan plan{command.loaded(), new_launch(command, run.path)};
  if (!history) return plan;
  const LaunchRecord& before = history->launch;
  const bool reads_file = history->reads_file;
  if (checkpoint || !reads_file) plan.launch = next_launch(before, plan.launch, *history);

  LoadedConfig& loaded = plan.loaded;
  std::optional<Node> newest;
  if (const fs::path path = history->config_path; history->config) {
    newest = parse_yaml(*history->config, path, normal_path(path).parent_path());
    if (!newest->is_map())
      throw InputError(path, " is not a config; remove it to go on with the checkpoint's");
    take_accepted(*newest, loaded.accepted);
  }
  if (!checkpoint) return plan;

  const CheckpointState& state = checkpoint->state();
  Node saved = tree_of(state.config, checkpoint->folder() / state_file);
  std::vector<Change> made;
  take_accepted(saved, made);
  std::ranges::copy_if(made, std::back_inserter(loaded.accepted),
                       [&](const Change& change) { return change.step <= checkpoint->step(); });
  loaded.checkpoint = checkpoint;
  loaded.recorded_plugins = state.plugins;
  loaded.config = newest.value_or(saved);
  allow_unused(loaded.config, saved);

  const Node overridden = tree_of(before.overridden, "");
  Node updates{.kind = Node::Kind::map};
  if (reads_file && before.values.is_null()) {
    updates = presumed_edits(command, before, loaded.config);
  } else if (reads_file) {
    updates = edits_since({tree_of(before.values, ""), before.folders, overridden, fixed_paths(*checkpoint)},
                          command.file.config, loaded.config);
    plan.deleted_terms = restore_changed_terms(loaded, newest.value_or(saved), checkpoint->step());
  }
  merge(updates, command.overrides);
  allow_unused(updates, overridden, /*only_nulls=*/true);
  allow_unused(updates, tree_of(before.values, ""), /*only_nulls=*/true);
  plan.deferred = defer_hidden(updates, repeated_overrides(command, before), loaded, checkpoint->step());

  // Plugins are found where this command says, and never where the run does.
  subtract(loaded.config, nested("plugin_path", {}));
  if (const Node* places = command.file.config.find("plugin_path"))
    merge(loaded.config, nested("plugin_path", *places));
  merge(loaded.config, updates);
  return plan;
}

}  // namespace graft::core
