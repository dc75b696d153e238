#include "installation.h"

#include "base/error.h"
#include "base/log.h"
#include "base/system.h"
#include "config/tree.h"
#include "plugin/registry.h"

namespace graft::core {

void install_plugin(const fs::path& file) {
  const PluginFile plugin = read_plugin_file(file);
  if (!plugin.problem.empty()) throw InputError(plugin.problem);
  const Manifest& manifest = plugin.manifest;
  const std::string label = str(manifest.name, '-', manifest.version.empty() ? "0" : manifest.version);
  if (label.starts_with('.') || label.find_first_of("/@") != std::string::npos)
    throw InputError(file, " calls itself '", label, "', which cannot be a file's name");

  const fs::path target = user_plugin_folder() / (label + ".so");
  const std::string bytes = read_file(file);
  const bool replaces = fs::exists(target) && read_file(target) != bytes;
  make_folder(user_plugin_folder());
  write_file(target, bytes);
  log::info("installed ", manifest.name, ' ', manifest.version, " as ", target,
            replaces ? ", in place of another build of that version" : "");
}

void remove_plugin(const std::string& wanted) {
  const Registry installed({user_plugin_folder()});
  std::vector<std::string> others;
  bool found = false;
  for (const PluginFile& file : installed.files()) {
    const Manifest& manifest = file.manifest;
    if (file.path.stem() != wanted &&
        (manifest.name != without_version(wanted) || !version_fits(manifest.version, pin_of(wanted)))) {
      others.push_back(manifest.name.empty() ? file.path.stem().string()
                                             : str(manifest.name, '@', manifest.version));
      continue;
    }
    if (std::error_code failure; !fs::remove(file.path, failure))
      throw Error("cannot remove ", file.path, ": ", failure.message());
    log::info("removed ", file.path);
    found = true;
  }
  if (!found) {
    throw InputError("'", wanted, "' is not installed in ", user_plugin_folder(),
                     ", which has: ", others.empty() ? "nothing" : join(others));
  }
}

}  // namespace graft::core
