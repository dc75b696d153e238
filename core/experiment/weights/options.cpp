#include "experiment/weights/options.h"

#include "base/error.h"

namespace graft::core {

InitSettings::InitSettings(const Section& root, const Structure& structure)
    : skip(root.texts(
          "init_skip",
          "Patterns of tensors that `init` leaves out, and that a file may have beyond the model's.")) {
  const std::string help = "A weights file, run, checkpoint or hf://OWNER/NAME that a fresh run starts from.";
  if (root.has_section("init")) {
    for (const std::string& network : structure.networks)
      files.emplace_back(network, root["init"].path(network, false, help));
  } else {
    files.emplace_back("", root.path("init", false, help));
  }
  std::erase_if(files, [](const auto& entry) { return entry.second.empty(); });
}

std::vector<fs::path> InitSettings::paths() const {
  std::vector<fs::path> all;
  all.reserve(files.size());
  for (const auto& [network, path] : files) all.push_back(path);
  return all;
}

AllowedMismatches::AllowedMismatches(const Section& root)
    : patterns_(
          root.texts("allow_mismatch",
                     "Patterns of keys in which the config may contradict the weights, or `classes`.")) {}

bool AllowedMismatches::allows(const std::string& key) const {
  return std::ranges::any_of(patterns_, [&](const std::string& pattern) { return matches(pattern, key); });
}

void AllowedMismatches::refuse(const std::string& key, const Json& ours, const Json& theirs,
                               const fs::path& weights) const {
  if (allows(key)) return;
  throw InputError(key, " is ", ours, ", but ", weights, " was made with ", theirs,
                   ". Leave it out of the config, or if it is meant, add it to allow_mismatch.");
}

}  // namespace graft::core
