// The kinds of component that the host knows.
#pragma once

#include "config/config.h"
#include "plugin/registry.h"

namespace graft::core {

/// Whether the config names this component: as model.plugin for a model, losses.<term>.use for a loss, and so
/// on.
bool config_uses(const Node& config, const std::string& kind, const std::string& name);

/// Loads the plugin that the section's `selector` names, where that is none of the host's `own` of this kind.
Component load_unless_own(const Section& section, const std::string& selector, const std::string& name,
                          const std::vector<std::string>& own, const std::function<Component()>& load);

/// Creates an instance, which is how a component declares its options in `config`. Returns its help, and for
/// a model its networks, stages and slots.
Json declare_component(const Component& component, Config& config);

/// The same, with its name, file and options.
Json describe_component(const Component& component, const std::vector<std::string>& overrides = {});

}  // namespace graft::core
