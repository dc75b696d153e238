#include "train/launch/resume.h"

#include "base/log.h"
#include "config/edits.h"
#include "experiment/weights/load.h"

namespace graft::core {

namespace {

/// Drops the settings that would needlessly recreate a loss term, or remove one that is already gone.
void drop_redundant_settings(Node& set, const Json& in_effect) {
  Node redundant{.kind = Node::Kind::map};
  for (const auto& [key, value] : leaves_of(set)) {
    const Json now = value_at(in_effect, key);
    const bool gone = split(key, '.').size() == 2 && value->kind == Node::Kind::null && now.is_null();
    if (key.starts_with("losses.") && (gone || (key.ends_with(".use") && now == value->text)))
      merge(redundant, nested(key, {}));
  }
  subtract(set, redundant);
}

void check_length(const Experiment& experiment, const Checkpoint& checkpoint) {
  const int64_t step = checkpoint.step();
  const auto check = [&](int64_t total, int64_t least) {
    if (total < least) {
      throw InputError("cannot resume ", checkpoint.folder(), " with train.steps at ", total,
                       ": it is already at step ", step, ".");
    }
  };
  check(experiment.timeline.total_steps, step);
  const auto range = std::ranges::equal_range(experiment.changes, step + 1, {}, &Change::step);
  std::vector next(range.begin(), range.end());
  if (std::ranges::any_of(next, [](const Change& change) { return change.resolved.contains("train.steps"); }))
    check(experiment.timeline.steps(experiment.settings_after(next).settings.train.steps), step + 1);
}

}  // namespace

void schedule_hidden_edits(Experiment& experiment, const Checkpoint& checkpoint, const LaunchPlan& plan) {
  const int64_t step = checkpoint.step();
  const Json unchanged = experiment.initial_config();
  const Json edits = differences(checkpoint.state().config, unchanged);
  const Json overlaid = differences(unchanged, experiment.active.in_effect);
  std::vector<Change>& changes = experiment.changes;
  const auto next = std::ranges::equal_range(changes, step + 1, {}, &Change::step);

  Node hidden{.kind = Node::Kind::map};
  for (const auto& [key, edit] : edits.items()) {
    if (overlaid.contains(key) && !edit["to"].is_null())
      merge(hidden, nested(key, tree_of(edit["to"], "the resumed config")));
  }
  for (const Change& change : next) subtract(hidden, change.set);
  for (const std::string& term : plan.deleted_terms) {
    if (experiment.structure().defaults.at(term) == nullptr) merge(hidden, nested(term, {}));
  }
  merge(hidden, plan.deferred);
  const ActiveSettings upcoming = experiment.settings_after(next);
  drop_redundant_settings(hidden, upcoming.in_effect);
  if (hidden.children.empty()) return;

  Change change = accepted_change(step + 1, std::move(hidden));
  const ActiveSettings after =
      apply_change(upcoming, change, experiment.structure(), experiment.setup.registry.search_path());
  if (differences(upcoming.in_effect, after.in_effect).empty()) return;
  insert_change(changes, std::move(change));
  experiment.settings_after({std::ranges::upper_bound(changes, step, {}, &Change::step), changes.end()});
}

Json resume_weights(const Experiment& experiment, const Checkpoint& checkpoint) {
  const Json changes = differences(config_in_effect(checkpoint), experiment.active.in_effect);
  const auto refuse = [&](const std::string& key, const std::string& why) {
    throw InputError("cannot resume ", checkpoint.folder(), " with ", key, " changed from ",
                     changes[key]["from"], " to ", changes[key]["to"], ": ", why, ".");
  };
  std::vector<std::string> suspects;
  for (const auto& [key, change] : changes.items()) {
    if (key == "model.plugin" && without_version(change["from"]) != without_version(change["to"]))
      refuse(key, "its weights are another model's");
    if ((key == "init" || key.starts_with("init.")) && !change["to"].is_null())
      refuse(key, "init applies only to a fresh run");
    if (matches("optim.*.use", key) && split(key, '.').size() == 3 && change["from"].is_string() &&
        change["to"].is_string() && !have_same_state(change["from"], change["to"]))
      refuse(key, "the saved optimizer state does not fit; start a new run with init");
    if (key.starts_with("model.") || key.starts_with("data.train."))
      suspects.push_back(str(key, " (", change["from"], " before, now ", change["to"], ')'));
  }
  check_length(experiment, checkpoint);

  Arrays saved = checkpoint.read(model_file);
  // Another loss under an old term's name starts from its own state.
  std::erase_if(saved, [&](const auto& entry) {
    return entry.first.starts_with("losses.") &&
           changes.contains(str("losses.", split(entry.first, '.')[1], ".use"));
  });
  if (const std::string misfit = restore_variables(experiment, saved); !misfit.empty()) {
    throw InputError("cannot resume ", checkpoint.folder(),
                     suspects.empty() ? ", because the plugin or the data has changed"
                                      : " with a change of " + join_some(suspects),
                     ". The saved tensors do not fit: ", misfit, ".");
  }
  return changes;
}

void warn_of_other_builds(const Experiment& experiment, const Checkpoint& checkpoint) {
  const CheckpointState& state = checkpoint.state();
  for (const PluginRecord& now : experiment.plugin_records()) {
    if (std::ranges::count(state.plugins, now.hash, &PluginRecord::hash) > 0) continue;
    for (const PluginRecord& before : state.plugins) {
      if (before.name == now.name && before.kind == now.kind) {
        log::warn("the ", now.kind, " \"", now.name,
                  "\" comes from another build than the checkpoint's (version \"", before.version,
                  "\" then, \"", now.version, "\" now).");
      }
    }
  }
  for (const FrozenModelRecord& before : state.opened) {
    if (std::ranges::count(experiment.setup.frozen.records(), before.hash, &FrozenModelRecord::hash) == 0) {
      log::warn("the checkpoint was trained with the frozen model of ", before.path, " after step ",
                before.step, ", and goes on without those weights.");
    }
  }
}

}  // namespace graft::core
