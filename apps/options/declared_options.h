// The options that the host and the plugins declare. To read a key is to declare it, so they are gathered by
// running the code that reads them on made-up configs.
//
// Options go by their full keys. A part in angle brackets, as in losses.<term>.weight, is the user's to name,
// and <index> counts the entries of a list of components. data.train also stands for data.val.
#pragma once

#include "config/option.h"
#include "plugin/registry.h"

namespace graft::core {

/// A section in which a key selects a component, whose options then stand beside the host's.
struct ComponentSection {
  std::string kind;
  std::string key;
  std::string selector;
};

const std::vector<ComponentSection>& component_sections();

struct ComponentOptions {
  std::string name;
  std::string help;
  /// With those that only some choice or flag brings in. A key is there once for each meaning that it has.
  std::vector<Option> options;
  /// Of a model.
  std::vector<std::string> networks;
  Node defaults{.kind = Node::Kind::map};
};

/// The host's own components of this kind, and then those of plugins.
std::vector<std::string> component_names(const std::string& kind, const Registry& registry);

/// Loads the component, if it is a plugin's, and creates instances of it.
ComponentOptions component_options(const std::string& kind, const std::string& name, Registry& registry);

/// What the host reads from a config that has every section, after these overrides. They may select among its
/// own sources, optimizers and schedules; the network is called `model` in them.
std::vector<Option> host_options(const std::vector<std::string>& overrides = {});

/// The options that the host has whichever components are selected.
std::vector<Option> common_options();

inline bool is_placeholder(std::string_view part) { return part.starts_with('<') && part.ends_with('>'); }

}  // namespace graft::core
