#include "train/import.h"

#include "base/log.h"
#include "train/experiment.h"

namespace graft::core {
namespace {

constexpr const char* import_method = "import_options";

/// Null if there is none. Weights that cannot be read are reported by whoever loads them.
Json description_of(const fs::path& weights) {
  if (!fs::exists(weights)) return nullptr;
  const fs::path folder = fs::is_directory(weights) ? weights : normal_path(weights).parent_path();
  if (const RunFolder run{folder}; run.holds_run()) {
    const std::optional<Checkpoint> newest = run.checkpoints().newest_sound();
    return newest ? newest->state().at("config").at("model") : Json();
  }
  if (fs::exists(folder / state_file)) return Checkpoint(folder).state().at("config").at("model");
  const fs::path file = folder / "config.json";
  if (!fs::exists(file)) return nullptr;
  Json description = parse_json(read_file(file));
  if (description.is_object()) return description;
  log::warn(file, " is no JSON object, so the model's options do not come from it.");
  return nullptr;
}

/// JSON has no numbers as keys, so a table such as {"0": "cat", "1": "dog"} stands for a list.
Json as_list(const Json& table) {
  Json list = Json::array();
  while (table.contains(str(list.size()))) list.push_back(table[str(list.size())]);
  return list.size() == table.size() ? list : table;
}

/// Adds what a map can hold, under dotted keys.
void add_flat(const Json& object, const std::string& prefix, Json& flat) {
  for (const auto& [key, given] : object.items()) {
    const Json value = given.is_object() ? as_list(given) : given;
    if (value.is_object()) {
      add_flat(value, str(prefix, key, '.'), flat);
    } else if (!value.is_array() || std::ranges::all_of(value, &Json::is_string) ||
               std::ranges::all_of(value, &Json::is_number)) {
      flat[prefix + key] = value;
    }
  }
}

/// An option that is a list may be given as its only item.
bool same_option(const Json& a, const Json& b) {
  return a == b || a == Json::array({b}) || Json::array({a}) == b;
}

void import_from(const fs::path& weights, bool init, const Experiment& draft, Node& config) {
  const Value* method = draft.model.methods().find(import_method);
  const Json description = method == nullptr ? Json() : description_of(weights);
  if (description.is_null()) return;
  Json flat = Json::object();
  add_flat(description, "", flat);
  flat["graft.init"] = init;

  Map options;
  try {
    options = invoke(*method->view().as.function, to_map(flat));
  } catch (const Error& error) {
    throw InputError(weights, " cannot be used: ", describe(error));
  }
  const Json resolved = draft.saved_config();
  std::vector<std::string> taken;
  for (const auto& [name, entry] : options.entries) {
    const std::string key = "model." + name;
    const Json theirs = json_of(entry.view());
    const Json ours = value_at(resolved, key);
    const Node* given = config.at(key);
    if (given == nullptr || given->kind == Node::Kind::null || given->stale != 0) {
      merge(config, nested(key, tree_of(theirs, str("the description of ", weights))));
      if (!same_option(ours, theirs)) taken.push_back(theirs.size() > 2 ? key : str(key, '=', theirs));
    } else if (!same_option(ours, theirs) && theirs.size() <= 2) {
      log::warn(key, " is ", ours, ", but ", weights, " was made with ", theirs, '.');
    }
  }
  if (!taken.empty()) log::info("took ", join(taken), " from ", weights);
}

}  // namespace

Origin with_imported_options(Origin origin, const fs::path& weights) {
  if (weights.empty() && (origin.checkpoint || origin.config.find("init") == nullptr)) return origin;
  const Experiment draft(origin);
  if (!weights.empty()) {
    import_from(weights, false, draft, origin.config);
  } else {
    for (const auto& [network, path] : draft.init.files) import_from(path, true, draft, origin.config);
  }
  return origin;
}

}  // namespace graft::core
