// Finding components by name on the plugin path.
#pragma once

#include <functional>
#include <map>

#include "plugin/library.h"

namespace graft::core {

/// A model, a loss or the like, in a loaded library.
struct Component {
  std::string kind;
  std::string name;
  const Library* library = nullptr;
  const void* hooks = nullptr;

  bool operator==(const Component&) const = default;
};

/// Gives the component that `use` names in the config's section `key`.
using ComponentFinder =
    std::function<Component(const std::string& kind, const std::string& key, const std::string& use)>;

/// A file on the plugin path.
struct PluginFile {
  fs::path path;
  Manifest manifest;    ///< Empty if it could not be read.
  std::string problem;  ///< Why it cannot be used, naming the file; or "".
  size_t place = 0;     ///< Its entry of the search path.
};

/// Whether a command's argument is a plugin's file rather than its name.
inline bool names_a_file(const fs::path& argument) {
  return argument.extension() == ".so" || argument.has_parent_path();
}

/// Reads the manifest. It runs none of the file's code.
PluginFile read_plugin_file(const fs::path& path);

fs::path bundled_plugin_folder();
fs::path user_plugin_folder();

/// `first`, then GRAFT_PLUGIN_PATH, the user's data folder and the host's own plugins.
std::vector<fs::path> plugin_search_path(std::vector<fs::path> first);

class Registry {
 public:
  /// Reads the manifests in these folders, or of these files. It runs no plugin's code.
  explicit Registry(std::vector<fs::path> search_path);

  const std::vector<fs::path>& search_path() const { return search_path_; }
  const std::vector<PluginFile>& files() const { return files_; }
  std::vector<std::string> names(const std::string& kind) const;

  /// Makes load() take the library with this hash for the component, if there is one on the path.
  /// The first preference counts.
  void prefer(const std::string& kind, const std::string& name, const std::string& hash);

  /// The file that provides "name" or "name@1.2": the highest version in the first place that has
  /// one. If there is none, the InputError lists what was found and where.
  const PluginFile& find(const std::string& kind, const std::string& wanted) const;
  Component load(const std::string& kind, const std::string& wanted);
  /// What a command's argument stands for, under names that load() takes: all components of a library, or one
  /// as "name" or "kind:name". A file must be first on the search path.
  std::vector<Manifest::ComponentId> select(const fs::path& wanted) const;
  /// The components that load() has returned.
  const std::vector<Component>& loaded() const { return loaded_; }

  /// Sets advice to append to find()'s error for an unknown component.
  void set_advice(std::string advice) { advice_ = std::move(advice); }

 private:
  [[noreturn]] void fail_unknown(const std::string& kind, const std::string& name) const;

  std::vector<fs::path> search_path_;
  std::vector<PluginFile> files_;
  std::vector<Component> loaded_;
  std::map<std::pair<std::string, std::string>, std::string> preferred_;
  std::string advice_;
};

}  // namespace graft::core
