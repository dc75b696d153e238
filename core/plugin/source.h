// A data source in a plugin. This header keeps LibTorch out of the data row.
#pragma once

#include "config/config.h"
#include "plugin/registry.h"
#include "tensor/array.h"

namespace graft::core {

class PluginSource {
 public:
  PluginSource(const Component& component, const Section& options);

  std::string help() const;
  /// Returns the description of the data, as the plugin wrote it. `training` is null for the training data.
  Json open(const Json& training) const;
  /// Threads may call it at the same time.
  Arrays get(int64_t index, uint64_t seed) const;

 private:
  class Hooks;
  std::shared_ptr<const Hooks> hooks_;
};

}  // namespace graft::core
