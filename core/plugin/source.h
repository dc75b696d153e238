// A data source in a plugin. This header keeps LibTorch out of the data row.
#pragma once

#include "config/config.h"
#include "plugin/registry.h"
#include "tensor/array.h"

namespace graft::core {

class PluginSource {
 public:
  /// What the hook `list` tells. An array that it leaves out is empty.
  struct Listing {
    Array keys;
    Array identities;
    Array labels;
    bool divided = false;
    std::vector<std::string> left_out;
  };
  struct Names {
    std::string name;
    std::string place;
  };

  PluginSource(const Component& component, const Section& options);

  std::string help() const;
  /// A GRAFT_CONTENT_* code.
  uint32_t content() const;
  bool can_list() const;

  /// Returns the description of the data, as the plugin wrote it. `training` is null for the training data.
  /// `request` has the "request.<key>" entries.
  Json open(const Json& training, const Json& request) const;
  Listing list(int64_t size) const;
  /// Threads may call these two at the same time.
  Arrays get(int64_t index, uint64_t seed) const;
  Names names(int64_t index) const;

 private:
  class Hooks;
  std::shared_ptr<const Hooks> hooks_;
};

}  // namespace graft::core
