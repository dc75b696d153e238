// What a plugin says about itself, read from its file without loading it.
#pragma once

#include "base/file.h"

namespace graft::core {

struct Manifest {
  struct ComponentId {
    std::string kind;
    std::string name;

    bool operator==(const ComponentId&) const = default;
  };

  std::string name;
  std::string version;
  int abi_major = 0;
  int abi_minor = 0;
  std::string libtorch;  ///< Empty unless it links LibTorch.
  std::vector<ComponentId> provides;
};

/// "1.10.2" -> {1, 10, 2}, which sort as versions do.
std::vector<int64_t> version_numbers(const std::string& version);

/// "name@1.2" -> "1.2"; "name" -> "".
inline std::string pin_of(const std::string& name) {
  const size_t at = name.find('@');
  return at == std::string::npos ? "" : name.substr(at + 1);
}

/// Whether "1.2.3" is what the pin of "name@1.2" asks for. Any version fits "".
inline bool version_fits(const std::string& version, const std::string& pin) {
  return pin.empty() || version == pin || version.starts_with(pin + '.');
}

/// Also checks that the file is a whole shared library for this processor, because the dynamic
/// loader crashes on a truncated one. Anything else is an InputError that names the file.
Manifest read_manifest(const File& file);

}  // namespace graft::core
