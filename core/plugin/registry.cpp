#include "plugin/registry.h"

#include <algorithm>

#include "base/error.h"
#include "base/system.h"

namespace graft::core {
namespace {

PluginFile examine(const fs::path& path) {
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

std::vector<std::string> names_in(const PluginFile& file, const std::string& kind) {
  std::vector<std::string> names;
  for (const Manifest::Provision& provision : file.manifest.provides) {
    if (provision.kind == kind) names.push_back(provision.name);
  }
  return names;
}

}  // namespace

std::vector<fs::path> plugin_search_path(std::vector<fs::path> first) {
  for (const fs::path& place : first) {
    if (!fs::exists(place)) throw InputError("the plugin path ", place, " does not exist");
  }
  // Unlike in PATH, an empty entry does not mean the working directory.
  for (const std::string& place : split(environment("GRAFT_PLUGIN_PATH"), ':')) {
    if (!place.empty()) first.emplace_back(place);
  }
  first.push_back(data_folder() / "plugins");
  first.push_back(install_prefix() / "lib/graft/plugins");

  std::vector<fs::path> path;
  for (const fs::path& place : first) {
    if (std::ranges::count(path, normal_path(place)) == 0) path.push_back(normal_path(place));
  }
  return path;
}

Registry::Registry(std::vector<fs::path> search_path) : search_path_(std::move(search_path)) {
  for (const fs::path& place : search_path_) {
    std::error_code unreadable;
    if (fs::is_regular_file(place, unreadable)) files_.push_back(examine(place));
    if (!fs::is_directory(place, unreadable)) continue;
    for (const fs::path& path : list_folder(place)) {
      if (path.extension() == ".so") files_.push_back(examine(path));
    }
  }
}

std::vector<std::string> Registry::names(const std::string& kind) const {
  std::vector<std::string> all;
  for (const PluginFile& file : files_) std::ranges::copy(names_in(file, kind), std::back_inserter(all));
  return all;
}

Component Registry::load(const std::string& kind, const std::string& name) {
  for (const Component& component : loaded_) {
    if (component.kind == kind && component.name == name) return component;
  }
  for (const PluginFile& file : files_) {
    // A broken file of this name was surely the one meant: a later one must not stand in for it.
    const bool meant = file.manifest.provides.empty() && !file.problem.empty() && file.path.stem() == name;
    if (!meant && std::ranges::count(names_in(file, kind), name) == 0) continue;
    if (!file.problem.empty())
      throw InputError("cannot use the ", kind, " '", name, "': ", file.problem, ".");

    const Library& library = load_library(file.path);
    const void* hooks = library.plugin.find(kind.c_str(), name.c_str());
    if (hooks == nullptr) {
      throw InputError(file.path, " lists the ", kind, " '", name,
                       "' in its manifest, but has no hooks for it.");
    }
    return loaded_.emplace_back(Component{kind, name, &library, hooks});
  }
  fail_unknown(kind, name);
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
                   advice_, "\nFound: ", found.empty() ? "none" : join(found, "; "),
                   ". Searched: ", join(search_path_), ".",
                   problems.empty() ? "" : str(" Passed over: ", join_some(problems), "."));
}

}  // namespace graft::core
