#include "train/resume.h"

#include "base/log.h"
#include "train/weights.h"

namespace graft::core {

std::vector<Change> accepted_among(const Node* list) {
  std::vector<Change> changes = read_changes(list);
  std::erase_if(changes, [](const Change& change) { return change.accepted.empty(); });
  return changes;
}

void catch_up(Experiment& experiment, const Checkpoint& checkpoint) {
  const Json edits = differences(checkpoint.state().at("config"), experiment.in_effect);
  experiment.skip_to(checkpoint.step());
  Node hidden{.kind = Node::Kind::map};
  for (const auto& [key, edit] : edits.items()) {
    if (!edit["to"].is_null() && edit["to"] != value_at(experiment.in_effect, key))
      merge(hidden, nested(key, tree_of(edit["to"], "the resumed config")));
  }
  if (hidden.children.empty()) return;
  std::vector<Change>& changes = experiment.changes;
  const auto first_open =
      std::ranges::upper_bound(changes, checkpoint.step(), {}, &Change::step) - changes.begin();
  insert_change(changes, accepted_change(checkpoint.step() + 1, std::move(hidden)));
  experiment.revised({changes.begin() + first_open, changes.end()});
}

Json resume_weights(const Experiment& experiment, const Checkpoint& checkpoint) {
  const Json changes = differences(config_in_effect(checkpoint), experiment.in_effect);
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
    if (matches("optim.*.use", key) && split(key, '.').size() == 3 &&
        (change["from"] == "sgd" || change["to"] == "sgd"))
      refuse(key, "the saved optimizer state does not fit; start a new run with init");
    if (key.starts_with("model.") || key.starts_with("data.train."))
      suspects.push_back(str(key, " (", change["from"], " before, now ", change["to"], ')'));
  }
  if (experiment.timeline.total_steps < checkpoint.step()) {
    throw InputError("cannot resume ", checkpoint.folder(), " with train.steps at ",
                     experiment.timeline.total_steps, ": it is already at step ", checkpoint.step(), ".");
  }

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

void warn_of_drift(const Experiment& experiment, const Checkpoint& checkpoint) {
  for (const Json& now : experiment.plugin_records()) {
    const Json& recorded = checkpoint.state().at("plugins");
    if (std::ranges::any_of(recorded, [&](const Json& before) { return before["hash"] == now["hash"]; }))
      continue;
    for (const Json& before : recorded) {
      if (before["name"] == now["name"] && before["kind"] == now["kind"]) {
        log::warn("the ", now["kind"].get<std::string>(), " ", now["name"],
                  " comes from another build than the checkpoint's (version ", before["version"], " then, ",
                  now["version"], " now).");
      }
    }
  }
  const Json opened = experiment.opened.records();
  for (const Json& before : checkpoint.state().value("opened", Json::array())) {
    if (std::ranges::none_of(opened, [&](const Json& now) { return now["hash"] == before["hash"]; })) {
      log::warn("the checkpoint was trained with the frozen model of ", before["path"].get<std::string>(),
                " after step ", before["step"], ", and goes on without those weights.");
    }
  }
  const Json changed = differences(checkpoint.state()["data"], experiment.data_description());
  if (!changed.empty())
    log::warn("the training data differs from the checkpoint's in: ", join(keys_of(changed)), ".");
}

}  // namespace graft::core
