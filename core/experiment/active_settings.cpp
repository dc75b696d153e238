#include "experiment/active_settings.h"

#include "runtime/device.h"

namespace graft::core {
namespace {

const std::vector<std::string>& changeable_keys() {
  static const std::vector<std::string> patterns = split(
      "losses.* optim.*.lr optim.*.schedule optim.*.schedule.* optim.*.clip_norm train.steps train.max_time "
      "checkpoint.every checkpoint.keep eval.every sample.every log.every log.histograms "
      "data.train.transforms data.train.transforms.* data.val.transforms data.val.transforms.* log.reporters "
      "log.reporters.*",
      ' ');
  return patterns;
}

constexpr std::array component_lists{"data.train.transforms", "data.val.transforms", "log.reporters"};

/// The list of components that a key is, or lies in; else "".
std::string list_of(const std::string& key) {
  for (const std::string list : component_lists) {
    if (key == list || key.starts_with(list + '.')) return list;
  }
  return "";
}

void check_changeable(const std::string& key, const Node& value, const Json& in_effect) {
  if (key == "plugin_path") {
    throw InputError(
        "plugin_path cannot change, since a run folder never decides where code is loaded from. "
        "Put the library into a folder that the job searches, as `graft plugins install` does.");
  }
  const std::vector<std::string> parts = split(key, '.');
  if (std::ranges::none_of(changeable_keys(),
                           [&](const std::string& pattern) { return matches(pattern, key); })) {
    const std::vector<std::string> known = keys_of(differences(nullptr, in_effect));
    throw InputError(value.origin, ": ", key, " cannot change while a job runs.",
                     value_at(in_effect, key).is_null() ? did_you_mean(key, known) : "",
                     " These can: ", join(changeable_keys()), '.');
  }
  if (key.starts_with("data.val.") && value_at(in_effect, "data.val").is_null())
    throw InputError(value.origin, ": the run has no data.val.");
  if (parts.size() == 2 && parts[0] == "losses" && value.kind == Node::Kind::null &&
      value_at(in_effect, key).is_null())
    throw InputError(value.origin, ": there is no term '", parts[1], "' to remove.");
}

/// The sections that ActiveSettings reads, without the keys that others read there.
Json changeable_part(const Json& in_effect) {
  Json part = Json::object();
  for (const std::string& name :
       split("seed losses optim train checkpoint average eval log distributed", ' ')) {
    if (in_effect.contains(name)) part[name] = in_effect[name];
  }
  part["sample"] = {{"every", in_effect["sample"]["every"]}, {"count", in_effect["sample"]["count"]}};
  for (const char* set : {"train", "val"}) {
    const Json list = value_at(in_effect, str("data.", set, ".transforms"));
    if (list.is_array() && std::ranges::all_of(list, &Json::is_object))
      part["data"][set]["transforms"] = list;
  }
  return part;
}

/// A null in `tree` may stand against a default of the model, so the config in effect must keep it.
void keep_nulls(const Node& tree, Json& resolved) {
  for (const Node& child : tree.children) {
    if (child.kind == Node::Kind::null) {
      resolved.emplace(child.key, nullptr);
    } else if (child.is_map() && resolved.contains(child.key)) {
      keep_nulls(child, resolved[child.key]);
    }
  }
}

/// What the instance of a term's loss depends on.
Json instance_settings(const Json& in_effect, const Term& term, const Structure& structure) {
  Json section = in_effect["losses"][term.name];
  section["weight"] = term.weight != 0;
  section.erase("start");
  for (const Option& option : structure.term_options) section.erase(split(option.name, '.').front());
  return section;
}

/// `in_effect` with what `resolved` has of the changeable part.
Json with_changed_part(Json in_effect, const Json& resolved, const Change& change) {
  for (const auto& [name, section] : resolved.items()) {
    if (name != "sample" && name != "data") in_effect[name] = section;
  }
  in_effect["sample"].update(resolved["sample"]);
  for (const char* set : {"train", "val"}) {
    const std::string key = str("data.", set, ".transforms");
    if (change.set.at(key) != nullptr) in_effect["data"][set]["transforms"] = value_at(resolved, key);
  }
  return in_effect;
}

}  // namespace

bool names_use(const Change& change, const std::string& key) {
  const Node* list = list_of(key).empty() ? nullptr : change.set.at(list_of(key));
  return change.set.at(key + ".use") != nullptr || (list != nullptr && !is_by_index(*list));
}

Json ActiveSettings::inherited_transforms() const {
  Json entries = Json::array();
  for (const size_t position : transforms.val->inherited())
    entries.push_back(value_at(in_effect, "data.train.transforms").at(position));
  return entries;
}

ComponentFinder ActiveSettings::noting(const ComponentFinder& find) {
  return [this, &find](const std::string& kind, const std::string& key, const std::string& use) {
    return components[key] = find(kind, key, use);
  };
}

ActiveSettings::ActiveSettings(const Section& root, const Structure& structure, const ComponentFinder& find)
    : settings(root),
      terms(read_terms(root["losses"], structure, noting(find))),
      transforms(root["data"], noting(find)) {
  root["optim"].names();  // A null there is then told that it removes nothing.
  for (const std::string& network : structure.networks) {
    if (!structure.trains(network)) continue;
    optimizers.try_emplace(network, root["optim"][network], noting(find), settings.train.batch_size,
                           forward_type(settings.train.precision));
  }
  for (const Section& entry :
       root["log"].items("reporters", "Plugins that take the metrics and samples elsewhere.")) {
    const std::string use = entry.text("use", Section::required, "The reporter; `graft plugins` lists them.");
    // This instance only reads the options. The one that reports is in a process of its own.
    const InstanceOf<graft_reporter> reporter(noting(find)("reporter", entry.key(), use), entry);
    reporter.require("metrics", reporter.table.metrics);
    reporters.push_back(entry.key());
  }
}

ActiveSettings apply_change(const ActiveSettings& before, Change& change, const Structure& structure,
                            const std::vector<fs::path>& search_path) {
  const auto leaves = leaves_of(change.set);
  if (leaves.empty()) throw InputError("the change sets nothing; write it like train.steps=100");
  for (const auto& [key, value] : leaves) check_changeable(key, *value, before.in_effect);

  // Over the resolved config, so that the result does not depend on how the first one was written.
  Node tree = tree_of(changeable_part(before.in_effect), "the running config");
  merge(tree, change.set);
  const auto config = std::make_shared<Config>(tree);
  const auto carried_over = [&](const std::string& term) -> const Term* {
    const auto old = std::ranges::find(before.terms, term, &Term::name);
    return old == before.terms.end() || change.set.at(str("losses.", term, ".use")) != nullptr ? nullptr
                                                                                               : &*old;
  };
  std::optional<Registry> registry;
  const auto find = [&](const std::string& kind, const std::string& key, const std::string& use) {
    if (before.components.contains(key) && !names_use(change, key)) return before.components.at(key);
    if (!registry)
      registry.emplace(search_path).set_advice(" `graft plugins install FILE` puts one where the job looks.");
    for (const auto& [name, hash] : change.plugins) registry->prefer(kind, name, hash);
    Component component = registry->load(kind, use);
    if (!change.accepted.empty()) change.plugins.emplace(component.name, component.library->hash);
    return component;
  };
  ActiveSettings after(config->root(), structure, find);
  config->reject_unknown();
  require_a_term(after.terms);

  after.in_effect = with_changed_part(before.in_effect, config->resolved(), change);
  keep_nulls(tree, after.in_effect);
  if (change.set.find("data") == nullptr) after.transforms = before.transforms;
  for (Term& term : after.terms) {
    term.config = config;
    const Term* old = carried_over(term.name);
    if (old != nullptr && instance_settings(before.in_effect, *old, structure) ==
                              instance_settings(after.in_effect, term, structure)) {
      term.loss = old->loss;
      term.config = old->config;
    }
  }
  change.resolved = Json::object();
  for (const auto& [key, value] : leaves) {
    // An index means little without its list.
    if (const std::string list = list_of(key); !list.empty()) {
      change.resolved[list] = value_at(after.in_effect, list);
    } else {
      change.resolved[key] = value->kind == Node::Kind::null ? Json() : value_at(after.in_effect, key);
    }
  }
  return after;
}

}  // namespace graft::core
