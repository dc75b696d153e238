#include "plugin/registry.h"

#include <algorithm>

#include "base/error.h"
#include "base/hash.h"
#include "base/system.h"
#include "config/tree.h"

namespace graft::core {
namespace {

std::vector<std::string> names_in(const PluginFile& file, const std::string& kind) {
  std::vector<std::string> names;
  for (const Manifest::ComponentId& provided : file.manifest.provides) {
    if (provided.kind == kind) names.push_back(provided.name);
  }
  return names;
}

/// Of two files in one place, the greater is taken.
std::pair<bool, std::vector<int64_t>> precedence(const PluginFile& file) {
  return {file.problem.empty(), version_numbers(file.manifest.version)};
}

}  // namespace

PluginFile read_plugin_file(const fs::path& path) {
  PluginFile file{.path = path};
  try {
    file.manifest = read_manifest(File::read(path));
    if (const std::string reason = incompatibility(file.manifest); !reason.empty())
      file.problem = str(path, ' ', reason);
  } catch (const InputError& error) {
    file.problem = error.what();
  }
  return file;
}

fs::path bundled_plugin_folder() { return install_prefix() / "lib/graft/plugins"; }

fs::path user_plugin_folder() { return data_folder() / "plugins"; }

std::vector<fs::path> plugin_search_path(std::vector<fs::path> first) {
  for (const fs::path& place : first) {
    if (!fs::exists(place)) throw InputError("the plugin path ", place, " does not exist");
  }
  // Unlike in PATH, an empty entry does not mean the working directory.
  for (const std::string& place : split(environment("GRAFT_PLUGIN_PATH"), ':')) {
    if (!place.empty()) first.emplace_back(place);
  }
  first.push_back(user_plugin_folder());
  first.push_back(bundled_plugin_folder());

  std::vector<fs::path> path;
  for (const fs::path& place : first) {
    if (std::ranges::count(path, normal_path(place)) == 0) path.push_back(normal_path(place));
  }
  return path;
}

Registry::Registry(std::vector<fs::path> search_path) : search_path_(std::move(search_path)) {
  for (size_t place = 0; place < search_path_.size(); ++place) {
    const auto add = [&](const fs::path& path) { files_.emplace_back(read_plugin_file(path)).place = place; };
    std::error_code unreadable;
    if (fs::is_regular_file(search_path_[place], unreadable)) add(search_path_[place]);
    if (!fs::is_directory(search_path_[place], unreadable)) continue;
    for (const fs::path& path : list_folder(search_path_[place])) {
      if (path.extension() == ".so") add(path);
    }
  }
}

std::vector<std::string> Registry::names(const std::string& kind) const {
  std::vector<std::string> all;
  for (const PluginFile& file : files_) std::ranges::copy(names_in(file, kind), std::back_inserter(all));
  return all;
}

void Registry::prefer(const std::string& kind, const std::string& name, const std::string& hash) {
  preferred_.try_emplace({kind, name}, hash);
}

const PluginFile& Registry::find(const std::string& kind, const std::string& wanted) const {
  const std::string name = without_version(wanted);
  const std::string pin = pin_of(wanted);
  const auto preferred = preferred_.find({kind, name});
  const PluginFile* best = nullptr;
  std::vector<std::string> other_versions;
  for (const PluginFile& file : files_) {
    // A broken file of this name was surely the one meant: a later one must not stand in for it.
    const bool meant = file.manifest.provides.empty() && !file.problem.empty() && file.path.stem() == name;
    if (!meant && std::ranges::count(names_in(file, kind), name) == 0) continue;
    if (!meant && !version_fits(file.manifest.version, pin)) {
      other_versions.push_back(file.manifest.version);
      continue;
    }
    if (preferred != preferred_.end() && file.problem.empty() &&
        hash_of(File::read(file.path)) == preferred->second)
      return file;
    if (best == nullptr || (best->place == file.place && precedence(file) > precedence(*best))) best = &file;
  }
  if (best == nullptr && !other_versions.empty()) {
    throw InputError("there is no version ", pin, " of the ", kind, " '", name,
                     "', only: ", join(other_versions), ".");
  }
  if (best == nullptr) fail_unknown(kind, name);
  if (!best->problem.empty())
    throw InputError("cannot use the ", kind, " '", name, "': ", best->problem, ".");
  return *best;
}

Component Registry::load(const std::string& kind, const std::string& wanted) {
  const PluginFile& file = find(kind, wanted);
  const std::string name = without_version(wanted);
  for (const Component& known : loaded_) {
    if (known.kind == kind && known.name == name && known.library->path == file.path) return known;
  }
  const Library& library = load_library(file.path);
  Component component{kind, name, &library, library.plugin.find(kind.c_str(), name.c_str())};
  if (component.hooks == nullptr) {
    throw InputError(file.path, " lists the ", kind, " '", name,
                     "' in its manifest, but has no hooks for it.");
  }
  if (std::ranges::count(loaded_, component) == 0) loaded_.push_back(component);
  return component;
}

std::vector<Manifest::ComponentId> Registry::select(const fs::path& wanted) const {
  const std::string name = without_version(wanted);
  const std::string pin = names_a_file(wanted) ? "" : pin_of(wanted);
  std::vector<std::string> known;
  for (const PluginFile& file : files_) {
    if (!version_fits(file.manifest.version, pin)) continue;
    const bool whole = names_a_file(wanted) ? file.path == normal_path(wanted)
                                            : file.manifest.name == name || file.path.stem() == name;
    if (whole && file.manifest.provides.empty())
      throw InputError(file.problem.empty() ? str(file.path, " provides nothing") : file.problem);
    std::vector<Manifest::ComponentId> chosen;
    for (const Manifest::ComponentId& provided : file.manifest.provides) {
      known.push_back(provided.name);
      if (whole || provided.name == name || str(provided.kind, ':', provided.name) == name)
        chosen.push_back({provided.kind, str(provided.name, pin.empty() ? "" : "@", pin)});
    }
    if (!chosen.empty()) return chosen;
  }
  throw InputError("no plugin provides '", wanted, "'.", did_you_mean(name, known),
                   " Found: ", known.empty() ? "none" : join(known), ". Searched: ", join(search_path_), ".");
}

void Registry::fail_unknown(const std::string& kind, const std::string& name) const {
  std::vector<std::string> found;
  std::vector<std::string> problems;
  for (const PluginFile& file : files_) {
    if (!file.problem.empty()) {
      problems.push_back(file.problem);
    } else if (const std::vector<std::string> names = names_in(file, kind); !names.empty()) {
      found.push_back(str(join(names), " (", file.path, ")"));
    }
  }
  throw InputError("no plugin provides the ", kind, " '", name, "'.", did_you_mean(name, names(kind)),
                   advice_, " Found: ", found.empty() ? "none" : join(found, "; "),
                   ". Searched: ", join(search_path_), ".",
                   problems.empty() ? "" : str(" Passed over: ", join_some(problems), "."));
}

}  // namespace graft::core
