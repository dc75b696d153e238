#include "plugin/manifest.h"

#include <graft/abi/entry.h>

#include <algorithm>

#include "base/error.h"
#include "plugin/shared_object.h"

namespace graft::core {
namespace {

/// A library needs the newest ABI that any of its object files was compiled for.
void add_abi(Manifest& manifest, const std::string& version, const fs::path& path) {
  int major = 0;
  int minor = 0;
  char dot = 0;
  std::istringstream text(version);
  text.imbue(std::locale::classic());
  text >> major >> dot >> minor;
  if (major <= 0) throw InputError(path, " has a manifest whose ABI version is not of the form 1.0");
  if (manifest.abi_major != 0 && manifest.abi_major != major) {
    throw InputError(path, " has parts for plugin ABI ", manifest.abi_major, " and for ", major,
                     "; rebuild all of it with one SDK");
  }
  manifest.abi_major = major;
  manifest.abi_minor = std::max(manifest.abi_minor, minor);
}

/// Each object file of a library brings its own records, so any key may come many times.
void add_record(Manifest& manifest, const std::string& key, const std::string& value, const fs::path& path) {
  constexpr size_t most_components = 1000;
  if (key == "abi") add_abi(manifest, value, path);
  if (key == "name" && manifest.name.empty()) manifest.name = value;
  // A file that was compiled without a version has this macro's default.
  if (key == "version" && (manifest.version.empty() || manifest.version == GRAFT_PLUGIN_VERSION))
    manifest.version = value;
  if (key == "libtorch") {
    if (!manifest.libtorch.empty() && manifest.libtorch != value) {
      throw InputError(path, " has parts for LibTorch ", manifest.libtorch, " and for ", value,
                       "; rebuild all of it");
    }
    manifest.libtorch = value;
  }
  if (const size_t colon = value.find(':'); key == "provides" && colon != std::string::npos) {
    Manifest::ComponentId id{value.substr(0, colon), value.substr(colon + 1)};
    if (std::ranges::count(manifest.provides, id) == 0) manifest.provides.push_back(std::move(id));
    if (manifest.provides.size() > most_components)
      throw InputError(path, " lists more than ", most_components, " components");
  }
}

}  // namespace

std::vector<int64_t> version_numbers(const std::string& version) {
  std::vector<int64_t> numbers;
  for (const std::string& part : split(version, '.'))
    numbers.push_back(std::strtoll(part.c_str(), nullptr, 10));
  return numbers;
}

Manifest read_manifest(const File& file) {
  const std::optional<std::string> section = SharedObject(file).section(GRAFT_MANIFEST_SECTION);
  if (!section) throw InputError(file.path(), " is not a graft plugin: it has no manifest");
  Manifest manifest;
  std::istringstream records(*section);
  for (std::string record; std::getline(records, record, '\0');) {
    const size_t equals = record.find('=');
    if (equals != std::string::npos && equals + 1 < record.size())
      add_record(manifest, record.substr(0, equals), record.substr(equals + 1), file.path());
  }
  if (manifest.abi_major == 0) throw InputError(file.path(), " has a manifest that names no ABI version");
  if (manifest.name.empty()) manifest.name = file.path().stem();
  return manifest;
}

}  // namespace graft::core
