#include "plugin/kinds.h"

#include "config/edits.h"
#include "plugin/kernel.h"
#include "plugin/model.h"
#include "plugin/source.h"

namespace graft::core {
namespace {

Json describe_option(const Option& option) {
  return {{"key", option.name},
          {"type", option.type_text()},
          {"required", option.required},
          {"default", option.fallback},
          {"help", option.help}};
}

Json describe_model(const Component& component, const Section& root) {
  const Model model(component, root["model"], root["sample"]);
  const Structure& structure = model.structure();
  Json found = {{"help", model.help()},          {"networks", structure.networks},
                {"stages", Json::array()},       {"slots", Json::array()},
                {"term_options", Json::array()}, {"defaults", written_values(structure.defaults)}};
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

Json describe_loss(const Component& component, const Section& root) {
  const Loss loss(component, root["losses"]["<term>"]);
  return {{"help", loss.help()}, {"slot_kinds", loss.slot_kinds()}};
}

Json describe_source(const Component& component, const Section& root) {
  return {{"help", PluginSource(component, root["data"]["train"]).help()}};
}

Json describe_kernel(const Component& component, const Section& /*root*/) {
  return {{"help", kernel_help(component)}};
}

Json describe_optimizer(const Component& component, const Section& root) {
  const InstanceOf<graft_optimizer> optimizer(component, root["optim"]["<network>"]);
  return {{"help", optimizer.help()},
          {"defaults",
           {{"weight_decay", optimizer.table.weight_decay}, {"clip_norm", optimizer.table.clip_norm}}}};
}

Json describe_schedule(const Component& component, const Section& root) {
  return {{"help", InstanceOf<graft_schedule>(component, root["optim"]["<network>"]["schedule"]).help()}};
}

Json describe_transform(const Component& component, const Section& root) {
  const InstanceOf<graft_transform> transform(component, root["data"]["train"]["transforms"]["<index>"]);
  return {{"help", transform.help()},
          {"works_on", transform.table.on_sample != nullptr ? "samples" : "batches"},
          {"preprocessing", (transform.table.flags & GRAFT_TRANSFORM_PREPROCESSING) != 0}};
}

Json describe_metric(const Component& component, const Section& root) {
  const InstanceOf<graft_metric> metric(component, root["metrics"]["<name>"]);
  return {{"help", metric.help()}, {"input_kinds", read_strings(metric.table.input_kinds)}};
}

Json describe_reporter(const Component& component, const Section& root) {
  return {{"help", InstanceOf<graft_reporter>(component, root["log"]["reporters"]["<index>"]).help()}};
}

/// Whether a value, or an entry of a list of components, is this name.
bool names_component(const Node& node, const std::string& name) {
  if (node.kind == Node::Kind::scalar) return without_version(node.text) == without_version(name);
  return std::ranges::any_of(node.children, [&](const Node& child) {
    return (!node.is_map() || child.key == "use") && names_component(child, name);
  });
}

struct ComponentKind {
  std::string_view name;
  const char* selector;  ///< A pattern for the config keys that choose such a component.
  Json (*describe)(const Component& component, const Section& root);
};

constexpr std::array kinds{ComponentKind{"model", "model.plugin", describe_model},
                           ComponentKind{"loss", "losses.*.use", describe_loss},
                           ComponentKind{"source", "data.train.source", describe_source},
                           ComponentKind{"optimizer", "optim.*.use", describe_optimizer},
                           ComponentKind{"schedule", "optim.*.schedule.use", describe_schedule},
                           ComponentKind{"transform", "data.*.transforms*", describe_transform},
                           ComponentKind{"metric", "metrics.*.use", describe_metric},
                           ComponentKind{"reporter", "log.reporters*", describe_reporter},
                           ComponentKind{"kernel", "train.kernels", describe_kernel}};

}  // namespace

bool config_uses(const Node& config, const std::string& kind, const std::string& name) {
  // A metric without `use` goes by the name of its entry.
  if (const Node* entry = config.at("metrics." + without_version(name));
      kind == "metric" && entry != nullptr && entry->find("use") == nullptr)
    return true;
  const auto* known = std::ranges::find(kinds, kind, &ComponentKind::name);
  return known != kinds.end() && std::ranges::any_of(leaves_of(config), [&](const auto& leaf) {
           return matches(known->selector, leaf.first) && names_component(*leaf.second, name);
         });
}

Component load_unless_own(const Section& section, const std::string& selector, const std::string& name,
                          const std::vector<std::string>& own, const std::function<Component()>& load) {
  try {
    return load();
  } catch (const InputError& error) {
    section.fail(selector, str("is none of graft's own (", join(own), ").", did_you_mean(name, own), " And ",
                               error.what()));
  }
}

Json declare_component(const Component& component, Config& config) {
  const auto* kind = std::ranges::find(kinds, component.kind, &ComponentKind::name);
  return kind == kinds.end() ? Json::object() : kind->describe(component, config.root());
}

Json describe_component(const Component& component, const std::vector<std::string>& overrides) {
  Node tree{.kind = Node::Kind::map};
  apply_overrides(tree, overrides);
  Config config(std::move(tree));
  config.only_list();
  Json found = {{"kind", component.kind},
                {"name", component.name},
                {"version", component.library->manifest.version},
                {"path", component.library->path.string()}};
  found.update(declare_component(component, config));
  config.reject_unknown();
  found["options"] = Json::array();
  for (const Option& option : config.options()) found["options"].push_back(describe_option(option));
  return found;
}

}  // namespace graft::core
