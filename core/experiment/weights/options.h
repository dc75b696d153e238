// The config keys about pretrained weights.
#pragma once

#include "abi/structure.h"
#include "config/config.h"

namespace graft::core {

/// Where `init` takes pretrained weights from.
struct InitSettings {
  InitSettings(const Section& root, const Structure& structure);

  std::vector<fs::path> paths() const;

  /// Each with its network, in the model's order; "" stands for all.
  std::vector<std::pair<std::string, fs::path>> files;
  std::vector<std::string> skip;
};

/// The key `allow_mismatch`: where the config may contradict the weights.
class AllowedMismatches {
 public:
  explicit AllowedMismatches(const Section& root);

  bool allows(const std::string& key) const;
  /// Throws an InputError, unless it is allowed.
  void refuse(const std::string& key, const Json& ours, const Json& theirs, const fs::path& weights) const;

 private:
  std::vector<std::string> patterns_;
};

}  // namespace graft::core
