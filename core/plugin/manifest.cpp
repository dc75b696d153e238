#include "plugin/manifest.h"

#include <graft/abi/entry.h>

#include <algorithm>

#include "base/error.h"
#include "plugin/shared_object.h"

namespace graft::core {

std::vector<int64_t> version_numbers(const std::string& version) {
  std::vector<int64_t> numbers;
  for (const std::string& part : split(version, '.'))
    numbers.push_back(std::strtoll(part.c_str(), nullptr, 10));
  return numbers;
}

Manifest read_manifest(const File& file) {
  constexpr size_t most_components = 1000;
  Manifest manifest{.name = file.path().stem()};
  const std::optional<std::string> section = SharedObject(file).section(GRAFT_MANIFEST_SECTION);
  if (!section) throw InputError(file.path(), " is not a graft plugin: it has no manifest");
  std::istringstream records(*section);
  for (std::string record; std::getline(records, record, '\0');) {
    const size_t equals = record.find('=');
    if (equals == std::string::npos || equals + 1 == record.size()) continue;
    const std::string key = record.substr(0, equals);
    const std::string value = record.substr(equals + 1);
    if (key == "name") manifest.name = value;
    if (key == "version") manifest.version = value;
    if (key == "libtorch") manifest.libtorch = value;
    if (key == "abi") {
      char dot = 0;
      std::istringstream(value) >> manifest.abi_major >> dot >> manifest.abi_minor;
    }
    if (const size_t colon = value.find(':'); key == "provides" && colon != std::string::npos) {
      Manifest::Provision provision{value.substr(0, colon), value.substr(colon + 1)};
      if (std::ranges::count(manifest.provides, provision) == 0)
        manifest.provides.push_back(std::move(provision));
      if (manifest.provides.size() > most_components)
        throw InputError(file.path(), " lists more than ", most_components, " components");
    }
  }
  if (manifest.abi_major <= 0) throw InputError(file.path(), " has a manifest that names no ABI version");
  return manifest;
}

}  // namespace graft::core
