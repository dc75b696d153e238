// What comes with weights, put into a config. Tensors do not show how many heads a model has, which class a
// row is for, or how pictures were scaled.
#include "base/log.h"
#include "experiment/model_setup.h"
#include "experiment/weights/load.h"
#include "experiment/weights/options.h"
#include "pretrained/hub_address.h"

namespace graft::core {
namespace {

constexpr const char* import_method = "import_options";

WeightsDescription describe_checkpoint(const Checkpoint& checkpoint) {
  return describe_run(checkpoint.state().config, checkpoint.state().data);
}

/// JSON has no numbers as keys, so a table such as {"0": "cat", "1": "dog"} stands for a list.
Json as_list(const Json& table) {
  std::map<std::string, const Json*> by_key;
  for (auto entry = table.begin(); entry != table.end(); ++entry) by_key[entry.key()] = &entry.value();
  Json list = Json::array();
  while (by_key.contains(str(list.size()))) list.push_back(*by_key[str(list.size())]);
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
      append_member(flat, prefix + key, value);
    }
  }
}

/// A list of equal items may be given as one of them.
bool same_option(const Json& a, const Json& b) {
  const auto repeats = [](const Json& list, const Json& one) {
    return !list.empty() && one.size() == 1 &&
           std::ranges::all_of(list, [&](const Json& item) { return item == one.front(); });
  };
  return a == b || repeats(a, b) || repeats(b, a);
}

bool is_stated(const Node& config, const std::string& key) {
  const Node* given = config.at(key);
  return given != nullptr && given->kind != Node::Kind::null && given->stale == 0;
}

/// The model's options, as a description has them.
struct Imported {
  std::map<std::string, Json> values;
  std::vector<std::string> free;  ///< Patterns of those in which the config may differ.
};

/// A model that translates nothing takes its own runs' options, and for a new run any may differ.
void add_own_options(const Json& flat, const ModelSetup& draft, bool trains, Imported& imported) {
  if (without_version(flat.value("plugin", "")) != draft.model.name()) return;
  for (const auto& [name, value] : flat.items()) {
    if (name != "plugin") imported.values[name] = value;
  }
  for (const Option& option : draft.config.options()) {
    if (option.type == Option::Type::path && option.name.starts_with("model."))
      imported.values.erase(option.name.substr(6));
  }
  if (trains) imported.free = {"*"};
}

Imported translate(const WeightsDescription& weights, const ModelSetup& draft, const Node& config,
                   bool trains) {
  const Value* method = draft.model.methods().find(import_method);
  Imported imported;
  for (const Json& description : weights.models) {
    Json flat = Json::object();
    add_flat(description, "", flat);
    if (method == nullptr) {
      add_own_options(flat, draft, trains, imported);
      continue;
    }
    flat["graft.init"] = trains;
    flat["graft.stated"] = Json::array();
    for (const Option& option : draft.config.options()) {
      if (option.name.starts_with("model.") && is_stated(config, option.name))
        flat["graft.stated"].push_back(option.name.substr(6));
    }
    try {
      const Map options = invoke(*method->view().as.function, to_map(flat));
      for (const auto& [name, entry] : options.entries) imported.values[name] = json_of(entry.view());
    } catch (const Error& error) {
      throw InputError(weights.path, " cannot be used: ", describe(error));
    }
    if (const auto free = imported.values.extract("graft.free")) free.mapped().get_to(imported.free);
  }
  return imported;
}

/// Whether the config has chosen another kind for the section that holds this option.
bool is_of_another_kind(const std::string& name, const Imported& imported, const Node& config) {
  const std::string use = name.substr(0, name.rfind('.') + 1) + "use";
  const auto theirs = imported.values.find(use);
  return name != use && theirs != imported.values.end() && is_stated(config, "model." + use) &&
         theirs->second != config.at("model." + use)->text;
}

void fill_in(const Imported& imported, const fs::path& path, const Json& defaults, Node& config) {
  std::vector<std::string> taken;
  for (const auto& [name, theirs] : imported.values) {
    const std::string key = "model." + name;
    if (theirs.is_null() || is_stated(config, key) || is_of_another_kind(name, imported, config)) continue;
    Node value = tree_of(theirs, str("the description of ", path));
    value.may_be_unused = true;  // Another version of the plugin may have had it.
    merge(config, nested(key, std::move(value)));
    if (!same_option(value_at(defaults, key), theirs))
      taken.push_back(theirs.size() > 2 ? key : str(key, '=', theirs));
  }
  if (!taken.empty()) log::info("took ", join(taken), " from ", path);
}

void check_options(const Imported& imported, const fs::path& path, const LoadedConfig& loaded) {
  if (imported.values.empty()) return;
  ModelSetup draft(loaded);
  const AllowedMismatches allowed(draft.config.root());
  for (const auto& entry : imported.values) {
    const std::string& name = entry.first;
    const Json& theirs = entry.second;
    const Json ours = value_at(draft.config.resolved(), "model." + name);
    const auto frees = [&](const std::string& pattern) { return matches(pattern, name); };
    if (!ours.is_null() && !theirs.is_null() && !same_option(ours, theirs) &&
        std::ranges::none_of(imported.free, frees) && !is_of_another_kind(name, imported, loaded.config))
      allowed.refuse("model." + name, ours, theirs, path);
  }
}

/// Of a weights file, a model's folder or address, a checkpoint or a run.
WeightsDescription describe_weights(const fs::path& named) {
  const fs::path path = local_weights(named);
  if (!fs::exists(path)) return {.path = path};  // Loading reports the missing file.
  const fs::path folder = fs::is_directory(path) ? path : normal_path(path).parent_path();
  const RunFolder run{folder};
  WeightsDescription description;
  if (fs::exists(folder / state_file) && (fs::is_directory(path) || fs::exists(folder / model_file))) {
    description = describe_checkpoint(Checkpoint(folder));
  } else if (!fs::is_directory(path) || !run.holds_run()) {
    description = describe_file(path);
  }
  if (description.models.empty() && run.holds_run()) {
    if (const std::optional<Checkpoint> newest = run.checkpoints().newest_valid())
      description = describe_checkpoint(*newest);
  }
  description.path = named;
  return description;
}

}  // namespace

LoadedConfig with_imported_options(LoadedConfig loaded) {
  const fs::path& weights = loaded.weights_path;
  const bool trains = loaded.trains;
  if (weights.empty() && !loaded.checkpoint && loaded.config.find("init") == nullptr) return loaded;
  ModelSetup draft(loaded);
  if (weights.empty() && loaded.checkpoint) {
    // Its config has every option, so only an override can differ. Which matter, only the model can say.
    if (draft.model.methods().find(import_method) == nullptr) return loaded;
    const WeightsDescription own{loaded.checkpoint->folder(),
                                 {loaded.checkpoint->state().config.at("model")}};
    check_options(translate(own, draft, loaded.config, trains), own.path, loaded);
    return loaded;
  }

  std::vector<fs::path> paths{weights};
  if (weights.empty()) paths = InitSettings(draft.config.root(), draft.model.structure()).paths();
  for (const fs::path& path : paths) {
    const WeightsDescription& description = loaded.weights.emplace_back(describe_weights(path));
    const Imported imported = translate(description, draft, loaded.config, trains);
    fill_in(imported, path, draft.config.resolved(), loaded.config);
    // Later files are for other networks, so their options need not match the main network's.
    if (loaded.weights.size() == 1) check_options(imported, path, loaded);
  }
  if (AllowedMismatches(draft.config.root()).allows("classes")) {
    for (WeightsDescription& description : loaded.weights) description.classes.clear();
  }
  return loaded;
}

}  // namespace graft::core
