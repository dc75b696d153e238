#include "plugin/library.h"

#include <boost/dll/shared_library.hpp>
#include <dlfcn.h>
#include <sys/mman.h>

#include <map>
#include <mutex>

#include "abi/boundary.h"
#include "abi/host_table.h"
#include "base/error.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/system.h"
#include "ops/fused.h"
#include "plugin/shared_object.h"

namespace graft::core {
namespace {

/// A file in memory: it leaves nothing behind, and needs no folder that is writable and executable.
File private_copy(const std::string& bytes, const std::string& hash, const fs::path& original) {
  File copy(memfd_create(str(original.stem().string().substr(0, 64), '-', hash, ".so").c_str(), MFD_CLOEXEC),
            original);
  try {
    if (copy.descriptor() < 0) throw Error(original, ": ", system_reason(errno));
    copy.write(bytes);
  } catch (const Error& error) {  // A limit on file sizes holds for files in memory too.
    log::warn("no private copy of a plugin could be made (", error.what(),
              "), so do not overwrite it while graft runs.");
    return File::read(original);
  }
  return copy;
}

/// By process number rather than "self", so that a debugger finds it.
fs::path path_of(const File& file) {
  return fs::canonical("/proc/self") / "fd" / std::to_string(file.descriptor());
}

/// Loads those that graft's installation has. A copy in memory has no folder to find them from, and the
/// search path of the program is graft's only if that is the `graft` command. What is amiss shows when the
/// plugin is loaded.
void load_needed_libraries(const File& plugin) {
  for (const std::string& name : SharedObject(plugin).needed_libraries()) {
    const fs::path folder = install_prefix() / "lib";
    if (fs::exists(folder / name) || fs::exists(folder / "graft/runtime" / name))
      dlopen(name.c_str(), RTLD_LAZY | RTLD_LOCAL);
  }
}

graft_entry_function open_entry(File copy) {
  load_needed_libraries(copy);
  const fs::path name = path_of(copy);
  copy.release();  // It stays open, or the next library would get the same name, and with it this one's code.
  try {
    const auto mode = boost::dll::load_mode::rtld_now | boost::dll::load_mode::rtld_local |
                      static_cast<boost::dll::load_mode::type>(RTLD_NODELETE);
    const boost::dll::shared_library library(name, mode);
    if (!library.has(GRAFT_ENTRY_SYMBOL))
      throw InputError(copy.path(), " is not a graft plugin: it does not export " GRAFT_ENTRY_SYMBOL);
    return &library.get<std::remove_pointer_t<graft_entry_function>>(GRAFT_ENTRY_SYMBOL);
  } catch (const std::system_error& error) {
    // Boost wraps the loader's words: "... (dlerror: <name>: <words>): Bad file descriptor".
    std::string reason = error.what();
    if (const size_t start = reason.find("dlerror: "); start != std::string::npos)
      reason = reason.substr(start + 9, reason.rfind(')') - start - 9);
    if (reason.starts_with(name.string())) reason.erase(0, name.string().size() + 2);
    throw InputError("cannot load ", copy.path(), ": ", reason);
  }
}

}  // namespace

std::string libtorch_version() { return GRAFT_TORCH_VERSION; }

std::string incompatibility(const Manifest& manifest) {
  if (manifest.abi_major != GRAFT_ABI_MAJOR || manifest.abi_minor > GRAFT_ABI_MINOR) {
    return str("needs plugin ABI ", manifest.abi_major, '.', manifest.abi_minor, ", but this graft has ABI ",
               GRAFT_ABI_MAJOR, '.', GRAFT_ABI_MINOR, "; upgrade graft, or rebuild the plugin with this SDK");
  }
  if (!manifest.libtorch.empty() && manifest.libtorch != libtorch_version()) {
    return str("links LibTorch ", manifest.libtorch, ", but this graft has LibTorch ", libtorch_version(),
               "; rebuild the plugin");
  }
  return "";
}

const Library& load_library(const fs::path& path) {
  static std::mutex mutex;
  static std::map<std::string, Library> loaded;
  const std::scoped_lock lock(mutex);

  const std::string bytes = read_file(path);
  const std::string hash = hash_of(bytes);
  if (const auto found = loaded.find(hash); found != loaded.end()) return found->second;

  File copy = private_copy(bytes, hash, path);
  Library library{path, hash, read_manifest(copy), {}, path_of(copy)};
  if (const std::string reason = incompatibility(library.manifest); !reason.empty())
    throw InputError(path, ' ', reason);
  define_fused_operators();
  const graft_plugin* plugin = open_entry(std::move(copy))(&host_table());
  if (plugin != nullptr) library.plugin = read_sized(plugin);
  if (library.plugin.find == nullptr)
    throw InputError(path, ": its " GRAFT_ENTRY_SYMBOL " returned no plugin");

  const std::string reason =
      incompatibility({.abi_major = library.plugin.abi_major, .abi_minor = library.plugin.abi_minor});
  if (!reason.empty()) throw InputError(path, ' ', reason);
  return loaded.emplace(hash, std::move(library)).first->second;
}

}  // namespace graft::core
