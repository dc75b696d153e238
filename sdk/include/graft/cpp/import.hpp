// Taking a model's options from the weights of one of its own runs; see docs/checkpoints.md.
#pragma once

#include <graft/cpp/map.hpp>

#include <algorithm>

namespace graft {

/// How a model's options bear on its weights. A name that ends in "." stands for a whole section.
struct OptionRoles {
  /// They give the weights their meaning, though no tensor's shape shows them. A config may not contradict
  /// them.
  std::vector<std::string> binding;
  /// They only steer training or validation, and do not come along.
  std::vector<std::string> training;
};

/// The method "import_options" of the model `plugin`. Options in neither list are taken where the config is
/// silent; where it is not, the tensors decide whether they fit.
inline Function import_own_options(std::string plugin, OptionRoles roles) {
  return Function([plugin = std::move(plugin), roles = std::move(roles)](const MapView& theirs,
                                                                         const Map& own) {
    if (!theirs.has("plugin") || theirs.text("plugin").substr(0, theirs.text("plugin").find('@')) != plugin)
      return;
    std::vector<std::string> free;
    for (const std::string& key : theirs.keys()) {
      const auto names = [&](const std::string& name) {
        return name.ends_with('.') ? key.starts_with(name) : key == name;
      };
      if (key == "plugin" || key.starts_with("graft.") || std::ranges::any_of(roles.training, names))
        continue;
      graft_value value{};
      host().map_get(theirs.handle(), key.c_str(), &value);
      detail::check(host().map_set(own.mutable_handle(), key.c_str(), &value));
      if (std::ranges::none_of(roles.binding, names)) free.push_back(key);
    }
    own.set("graft.free", free);
  });
}

}  // namespace graft
