// `graft plugins`: what is on the plugin path, and what one component takes and offers.
#include "data/dataset.h"
#include "plugin/kernels.h"
#include "plugin/model.h"
#include "plugin/source.h"
#include "train/commands.h"

namespace graft::core {
namespace {

Json describe_option(const Option& option) {
  return {{"key", option.name},
          {"type", option.type_text()},
          {"required", option.required},
          {"default", option.fallback},
          {"help", option.help}};
}

Json written(const Node& node) {
  if (node.kind == Node::Kind::scalar) return node.text;
  Json json = node.is_map() ? Json::object() : Json::array();
  for (const Node& child : node.children)
    (node.is_map() ? json[child.key] : json.emplace_back()) = written(child);
  return json;
}

Json describe_model(const Model& model) {
  const Structure& structure = model.structure();
  Json found = {{"help", model.help()},          {"networks", structure.networks},
                {"stages", Json::array()},       {"slots", Json::array()},
                {"term_options", Json::array()}, {"defaults", written(structure.defaults)}};
  for (const Stage& stage : structure.stages) {
    Json phases = Json::array();
    for (const Phase& phase : stage.phases)
      phases.push_back({{"name", phase.name}, {"network", phase.network}});
    found["stages"].push_back(
        {{"name", stage.name}, {"repeat", stage.repeat}, {"every", stage.every}, {"phases", phases}});
  }
  for (const Slot& slot : structure.slots) {
    found["slots"].push_back(
        {{"name", slot.name}, {"kind", slot.kind}, {"phase", slot.phase}, {"help", slot.help}});
  }
  for (const Option& option : structure.term_options)
    found["term_options"].push_back(describe_option(option));
  return found;
}

/// Creates an instance, which is how a component declares its options.
Json describe_component(const Component& component, const std::vector<std::string>& overrides) {
  Node tree{.kind = Node::Kind::map};
  apply_overrides(tree, overrides);
  Config config(std::move(tree));
  config.only_list();
  const Section root = config.root();
  const Library& library = *component.library;
  Json found = {{"kind", component.kind},
                {"name", component.name},
                {"version", library.manifest.version},
                {"path", library.path.string()}};
  if (component.kind == "model") {
    found.update(describe_model(Model(component, root["model"], root["sample"])));
  } else if (component.kind == "loss") {
    const Loss loss(component, root["losses"]["<term>"]);
    found.update({{"help", loss.help()}, {"slot_kinds", loss.slot_kinds()}});
  } else if (component.kind == "source") {
    found["help"] = PluginSource(component, root["data"]["train"]).help();
  } else if (component.kind == "kernel") {
    found["help"] = kernel_help(component);
  }
  config.reject_unknown();
  found["options"] = Json::array();
  for (const Option& option : config.options()) found["options"].push_back(describe_option(option));
  return found;
}

}  // namespace

Json list_plugins(const std::vector<fs::path>& plugin_path) {
  const Registry registry(plugin_search_path(plugin_path));
  Json files = Json::array();
  for (const PluginFile& file : registry.files()) {
    const Manifest& manifest = file.manifest;
    Json entry = {{"name", manifest.name.empty() ? file.path.stem().string() : manifest.name},
                  {"version", manifest.version},
                  {"abi", str(manifest.abi_major, '.', manifest.abi_minor)},
                  {"path", file.path.string()},
                  {"provides", Json::array()}};
    for (const Manifest::Provision& provision : manifest.provides)
      entry["provides"].push_back({{"kind", provision.kind}, {"name", provision.name}});
    if (!file.problem.empty()) entry["problem"] = file.problem;
    files.push_back(entry);
  }
  return files;
}

Json describe_plugin(const Request& request) {
  std::vector<fs::path> path = request.plugin_path;
  if (names_a_file(request.from)) path.insert(path.begin(), request.from);
  Registry registry(plugin_search_path(path));
  Json components = Json::array();
  for (const auto& [kind, name] : registry.select(request.from))
    components.push_back(describe_component(registry.load(kind, name), request.overrides));
  return components;
}

}  // namespace graft::core
