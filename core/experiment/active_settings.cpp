#include "experiment/active_settings.h"

namespace graft::core {
namespace {

const std::vector<std::string>& changeable_keys() {
  static const std::vector<std::string> patterns = split(
      "losses.* optim.*.lr optim.*.schedule optim.*.schedule.* optim.*.clip_norm train.steps train.max_time "
      "checkpoint.every checkpoint.keep eval.every sample.every log.every log.histograms",
      ' ');
  return patterns;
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

}  // namespace

ActiveSettings::ActiveSettings(const Section& root, const Structure& structure, const LossFinder& find)
    : settings(root), terms(read_terms(root["losses"], structure, find)) {
  root["optim"].names();  // A null there is then told that it removes nothing.
  for (const std::string& network : structure.networks) {
    if (structure.trains(network))
      optimizers.try_emplace(network, root["optim"][network], settings.train.batch_size);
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
  ActiveSettings after(config->root(), structure, [&](const std::string& term, const std::string& use) {
    if (const Term* old = carried_over(term)) return old->loss->component();
    if (!registry)
      registry.emplace(search_path).set_advice(" `graft plugins install FILE` puts one where the job looks.");
    for (const auto& [name, hash] : change.plugins) registry->prefer("loss", name, hash);
    Component component = registry->load("loss", use);
    if (!change.accepted.empty()) change.plugins.emplace(component.name, component.library->hash);
    return component;
  });
  config->reject_unknown();
  require_a_term(after.terms);

  after.in_effect = before.in_effect;
  for (const auto& [name, section] : config->resolved().items()) {
    if (name != "sample") after.in_effect[name] = section;
  }
  after.in_effect["sample"].update(config->resolved()["sample"]);
  keep_nulls(tree, after.in_effect);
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
  for (const auto& [key, value] : leaves)
    change.resolved[key] = value->kind == Node::Kind::null ? Json() : value_at(after.in_effect, key);
  return after;
}

}  // namespace graft::core
