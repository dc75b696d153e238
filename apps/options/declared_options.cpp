#include "options/declared_options.h"

#include "base/log.h"
#include "experiment/experiment.h"
#include "plugin/kinds.h"

namespace graft::core {
namespace {

using Overrides = std::vector<std::string>;

/// It has every section, and all that any choice requires.
constexpr const char* full_config = R"(
model: {plugin: stand_in, slots: [pair]}
losses: {<term>: {use: l2, slot: pair}}
metrics: {<name>: {use: ssim, slot: pair}}
optim: {model: {groups: {<name>: {frozen: false}}, schedule: {warmup: 1, milestones: [1]}}}
data: {train: {source: synthetic, path: x, rename: {<name>: x}, mel: {hop: 256}}}
probe: {rename: {<name>: x}}
train: {steps: 1}
)";

void allow_unread(Node& node) {
  node.may_be_unused = true;
  for (Node& child : node.children) allow_unread(child);
  node.stale = 0;
}

Node full_config_with(const Overrides& overrides) {
  Node config = parse_yaml(full_config, "graft's made-up config", "/");
  apply_overrides(config, overrides);
  allow_unread(config);
  return config;
}

/// In the made-up config, the network has the name that its model gives it.
Option for_any_network(Option option) {
  for (const std::string section : {"optim.", "init."}) {
    if ((option.name + '.').starts_with(section + "model."))
      option.name.replace(section.size(), std::string_view("model").size(), "<network>");
  }
  return option;
}

/// Returns whether it was new.
template <class T>
bool add_once(std::vector<T>& all, const T& one, const auto& identity) {
  if (std::ranges::any_of(all, [&](const T& other) { return identity(other) == identity(one); }))
    return false;
  all.push_back(one);
  return true;
}

auto meaning_of(const Option& option) {
  return std::tuple(option.name, option.type_text(), option.fallback, option.help);
}

void remove_keys(std::vector<Option>& options, const std::vector<Option>& others) {
  std::erase_if(options, [&](const Option& option) {
    return std::ranges::count(others, option.name, &Option::name) > 0;
  });
}

/// The overrides that give a choice or a flag each value but its default.
Overrides other_values(const Option& option) {
  if (option.type == Option::Type::flag) return {str(option.name, '=', option.fallback != true)};
  Overrides overrides;
  for (const std::string& choice : option.choices) {
    if (option.fallback != choice) overrides.push_back(str(option.name, '=', Json(choice)));
  }
  return overrides;
}

std::vector<std::string> built_in_components(const std::string& kind) {
  if (kind == "source") return built_in_sources();
  if (kind == "optimizer") return built_in_optimizers();
  return kind == "schedule" ? built_in_schedules() : std::vector<std::string>();
}

/// Reads a component's options again and again, since a choice may decide which others there are.
class OptionSearch {
 public:
  OptionSearch(const std::string& kind, const std::string& name, Registry& registry)
      : section_(*std::ranges::find(component_sections(), kind, &ComponentSection::kind)),
        registry_(&registry),
        found_{.name = name} {
    if (std::ranges::count(built_in_components(kind), name) == 0) {
      plugin_ = registry.load(kind, name);
      found_.help = describe_component(*plugin_).value("help", "");
    }
    search({});
    // What such a source's samples are may depend on names, which no search can guess.
    const auto has_names = [](const Option& option) { return option.name.find(".<") != std::string::npos; };
    if (plugin_ && kind == "source" && std::ranges::any_of(found_.options, has_names)) {
      add_options_of<ImagePipeline>();
      add_options_of<AudioPipeline>();
    }
  }

  ComponentOptions result() const { return found_; }

 private:
  void search(const Overrides& overrides) {
    Config config(config_with(overrides));
    config.only_list();
    try {
      read(config, /*by_default=*/overrides.empty());
    } catch (const Error& error) {
      // The values need not fit together, and what was declared until then counts.
      log::debug(found_.name, " with ", join(overrides, " "), ": ", error.what());
    }
    Overrides next;
    for (const Option& option : config.options()) {
      const bool is_own = section_.kind != "source" || option.name.starts_with(section_.key + '.');
      if (is_own && option.name != str(section_.key, '.', section_.selector) &&
          add_once(found_.options, option, meaning_of))
        std::ranges::copy(other_values(option), std::back_inserter(next));
    }
    constexpr size_t deepest = 4;
    if (overrides.size() == deepest) return;
    for (const std::string& value : next) {
      Overrides more = overrides;
      more.push_back(value);
      search(more);
    }
  }

  template <class Pipeline>
  void add_options_of() {
    Config config(full_config_with({}));
    const Pipeline pipeline(config.root()["data"]["train"]);
    for (const Option& option : config.options()) add_once(found_.options, option, meaning_of);
  }

  Node config_with(Overrides overrides) const {
    overrides.push_back(str(section_.key, '.', section_.selector, '=', Json(found_.name)));
    if (section_.kind == "schedule") overrides.push_back(section_.key + ".warmup=1");  // One kind needs it.
    return section_.kind == "source" ? full_config_with(overrides) : parse_overrides(overrides, "/");
  }

  /// Around sources, optimizers and schedules, the host reads keys that depend on the component.
  void read(Config& config, bool by_default) {
    const Section root = config.root();
    const ComponentFinder find = [&](const std::string& kind, const std::string& /*key*/,
                                     const std::string& use) { return registry_->load(kind, use); };
    if (section_.kind == "source") {
      const DataSets data(root["data"], *registry_, {});
    } else if (section_.kind == "optimizer") {
      make_optimizer(root["optim"]["<network>"], find);
    } else if (section_.kind == "schedule") {
      make_schedule(root["optim"]["<network>"]["schedule"], 1, find);
    } else if (plugin_ && section_.kind == "model") {
      const Model model(*plugin_, root["model"], root["sample"]);
      const Structure& structure = model.structure();
      for (const Option& option : structure.term_options) root["losses"]["<term>"].read(option);
      for (const std::string& network : structure.networks)
        add_once(found_.networks, network, std::identity());
      if (by_default) found_.defaults = structure.defaults;
    } else if (plugin_) {
      declare_component(*plugin_, config);
    }
  }

  ComponentSection section_;
  Registry* registry_;
  std::optional<Component> plugin_;
  ComponentOptions found_;
};

/// Removes the options of the components that the made-up config selects: the host's own, or the plugins.
void remove_components(std::vector<Option>& options, const Json& resolved, bool built_in) {
  Registry registry(plugin_search_path({}));
  for (const ComponentSection& section : component_sections()) {
    const Json name = value_at(resolved, str(section.key, '.', section.selector));
    if (name.is_string() &&
        (std::ranges::count(built_in_components(section.kind), name.get<std::string>()) > 0) == built_in)
      remove_keys(options, component_options(section.kind, name, registry).options);
  }
}

/// `resolved` gets the config's values, with the network as <network>.
std::vector<Option> read_as_host(const Overrides& overrides, Json& resolved) {
  const Experiment experiment({.config = full_config_with(overrides)});
  resolved = experiment.setup.config.resolved();
  resolved["optim"] = {{"<network>", resolved["optim"]["model"]}};
  std::vector<Option> options;
  std::ranges::transform(experiment.setup.config.options(), std::back_inserter(options), for_any_network);
  remove_components(options, resolved, /*built_in=*/false);
  return options;
}

}  // namespace

const std::vector<ComponentSection>& component_sections() {
  static const std::vector<ComponentSection> sections{{"model", "model", "plugin"},
                                                      {"loss", "losses.<term>", "use"},
                                                      {"metric", "metrics.<name>", "use"},
                                                      {"source", "data.train", "source"},
                                                      {"transform", "data.train.transforms.<index>", "use"},
                                                      {"optimizer", "optim.<network>", "use"},
                                                      {"schedule", "optim.<network>.schedule", "use"},
                                                      {"reporter", "log.reporters.<index>", "use"}};
  return sections;
}

std::vector<std::string> component_names(const std::string& kind, const Registry& registry) {
  std::vector<std::string> names = built_in_components(kind);
  for (const std::string& name : registry.names(kind)) add_once(names, name, std::identity());
  return names;
}

ComponentOptions component_options(const std::string& kind, const std::string& name, Registry& registry) {
  return OptionSearch(kind, name, registry).result();
}

std::vector<Option> host_options(const Overrides& overrides) {
  Json resolved;
  return read_as_host(overrides, resolved);
}

std::vector<Option> common_options() {
  Json resolved;
  std::vector<Option> options = read_as_host({}, resolved);
  // These two sections take the place of a value, and of nothing.
  for (const Option& option : host_options({"init.model=x", "data.assumed.size=1"})) {
    if (option.name.starts_with("init.") || option.name.starts_with("data.assumed."))
      options.push_back(option);
  }
  remove_components(options, resolved, /*built_in=*/true);
  std::erase_if(options, [](const Option& option) { return option.name.starts_with("data.val."); });
  for (const ComponentSection& section : component_sections()) {
    if (!section.key.ends_with("<index>")) continue;
    options.push_back({.name = str(section.key, '.', section.selector),
                       .required = true,
                       .help = str("The ", section.kind, "; `graft plugins` lists them.")});
  }
  return options;
}

}  // namespace graft::core
