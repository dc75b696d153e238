#include "train/import.h"

#include <numeric>

#include "base/log.h"

namespace graft::core {
namespace {

constexpr const char* import_method = "import_options";

WeightsDescription describe_checkpoint(const Checkpoint& checkpoint) {
  return describe_run(checkpoint.state().at("config"), checkpoint.state().at("data"));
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
void add_own_options(const Json& flat, const Foundation& draft, bool trains, Imported& imported) {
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

Imported translate(const WeightsDescription& weights, const Foundation& draft, const Node& config,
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

void check_options(const Imported& imported, const fs::path& path, const Origin& origin) {
  if (imported.values.empty()) return;
  Foundation draft(origin);
  const Mismatches allowed(draft.config.root());
  for (const auto& entry : imported.values) {
    const std::string& name = entry.first;
    const Json& theirs = entry.second;
    const Json ours = value_at(draft.config.resolved(), "model." + name);
    const auto frees = [&](const std::string& pattern) { return matches(pattern, name); };
    if (!ours.is_null() && !theirs.is_null() && !same_option(ours, theirs) &&
        std::ranges::none_of(imported.free, frees) && !is_of_another_kind(name, imported, origin.config))
      allowed.refuse("model." + name, ours, theirs, path);
  }
}

/// Whether two numbers agree, or two lists of one for each channel.
bool nearly_equal(const Json& a, const Json& b) {
  const auto close = [](double x, double y) {
    return std::abs(x - y) <= 2e-3 * std::max(std::abs(x), std::abs(y));
  };
  if (a.size() == b.size()) return std::equal(a.begin(), a.end(), b.begin(), close);
  const auto mean = [](const Json& list) {
    return std::accumulate(list.begin(), list.end(), 0.0,
                           [](double sum, const Json& value) { return sum + value.get<double>(); }) /
           static_cast<double>(list.size());
  };
  return close(mean(a), mean(b));
}

}  // namespace

WeightsDescription describe_weights(const fs::path& path) {
  if (!fs::exists(path)) return {.path = path};  // Whoever loads them says so.
  const fs::path folder = fs::is_directory(path) ? path : normal_path(path).parent_path();
  const RunFolder run{folder};
  WeightsDescription description;
  if (fs::exists(folder / state_file) && (fs::is_directory(path) || fs::exists(folder / model_file))) {
    description = describe_checkpoint(Checkpoint(folder));
  } else if (!fs::is_directory(path) || !run.holds_run()) {
    description = describe_file(path);
  }
  if (description.models.empty() && run.holds_run()) {
    if (const std::optional<Checkpoint> newest = run.checkpoints().newest_sound())
      description = describe_checkpoint(*newest);
  }
  description.path = path;
  return description;
}

Origin with_imported_options(Origin origin, const fs::path& weights, bool trains) {
  origin.trains = trains;
  if (weights.empty() && !origin.checkpoint && origin.config.find("init") == nullptr) return origin;
  Foundation draft(origin);
  if (weights.empty() && origin.checkpoint) {
    // Its config has every option, so only an override can differ. Which matter, only the model can say.
    if (draft.model.methods().find(import_method) == nullptr) return origin;
    const WeightsDescription own{origin.checkpoint->folder(),
                                 {origin.checkpoint->state().at("config").at("model")}};
    check_options(translate(own, draft, origin.config, trains), own.path, origin);
    return origin;
  }

  std::vector<fs::path> paths{weights};
  if (weights.empty()) paths = InitSettings(draft.config.root(), draft.model.structure()).paths();
  for (const fs::path& path : paths) {
    const WeightsDescription& description = origin.weights.emplace_back(describe_weights(path));
    const Imported imported = translate(description, draft, origin.config, trains);
    fill_in(imported, path, draft.config.resolved(), origin.config);
    // Later files are for lesser networks, and describe the main one only by the way.
    if (origin.weights.size() == 1) check_options(imported, path, origin);
  }
  if (Mismatches(draft.config.root()).allows("classes")) {
    for (WeightsDescription& description : origin.weights) description.classes.clear();
  }
  return origin;
}

void check_transforms(Experiment& experiment) {
  const bool trains = experiment.trains;
  const std::vector<WeightsDescription>& weights = experiment.weights;
  const Json& description = experiment.data_description();
  const Dataset* used = trains ? &experiment.train_data() : experiment.data.for_inference();
  if (weights.empty() || used == nullptr) return;
  // What the options leave open is settled as it was for the data that the model is built for.
  Json ours = used->fixed_transforms();
  for (const auto& [member, place] :
       {std::pair{"mean", "/image/mean"}, {"std", "/image/std"}, {"sample_rate", "/audio/rate"}}) {
    if (description.contains(member) && !ours.contains(Json::json_pointer(place)))
      ours[Json::json_pointer(place)] = description[member];
  }
  const Json found = differences(weights.front().transforms, ours);
  for (const auto& [name, values] : found.items()) {
    const bool matters =
        name == "image.mean" || name == "image.std" || name == "audio.rate" || name.starts_with("audio.mel.");
    if (!matters || values["from"].is_null() || values["to"].is_null() ||
        nearly_equal(values["from"], values["to"]))
      continue;
    const std::string ending = name.substr(name.find('.'));
    const bool inherited = !used->section().has(split(name, '.')[1]);
    const std::string key = (inherited ? "data.train" : used->key()) + ending;
    if (!trains) experiment.mismatches.refuse(key, values["to"], values["from"], weights.front().path);
    if (!trains || experiment.mismatches.allows(key)) continue;
    log::warn(key, " is ", values["to"], ", but ", weights.front().path, " was made with ", values["from"],
              ", so the model must adapt to it. Leave it out of the config to keep theirs.");
  }
}

}  // namespace graft::core
