// What can be told from the file, and from creating an instance.
#include "check/checks.h"
#include "plugin/shared_object.h"

namespace graft::core {

std::string check_manifest(const CheckTarget& target) {
  const Manifest& manifest = target.file.manifest;
  target.isolated([&] {
    Registry alone({target.file.path});
    for (const auto& [kind, name] : manifest.provides) alone.load(kind, name);
    return Json();
  });
  return str(target.file.path, ", version ", manifest.version, ", ABI ", manifest.abi_major, '.',
             manifest.abi_minor,
             manifest.libtorch.empty() ? "" : ", native for LibTorch " + manifest.libtorch);
}

std::string check_exports(const CheckTarget& target) {
  const File file = File::read(target.file.path);
  const SharedObject library(file);
  std::vector<std::string> extra = library.exports();
  // Some linkers add the last few to every library.
  for (const char* usual : {GRAFT_ENTRY_SYMBOL, "_init", "_fini", "_edata", "_end", "__bss_start"})
    std::erase(extra, usual);
  if (!extra.empty()) {
    throw Error("it exports ", join_some(extra),
                ", which may clash with another library's; graft_add_plugin() hides them");
  }

  std::vector<std::string> needed = library.needed_libraries();
  std::erase_if(needed, [](const std::string& name) {
    return name.starts_with("ld-linux") ||
           std::ranges::count(split("libc libm libdl librt libpthread", ' '), split(name, '.')[0]) > 0;
  });
  if (target.file.manifest.libtorch.empty() && std::ranges::any_of(needed, [](const std::string& name) {
        return name.starts_with("libtorch") || name.starts_with("libc10");
      }))
    throw Error("it links LibTorch, but its manifest does not say which; include <graft/torch.hpp>");

  std::string glibc;
  for (const std::string& version : library.needed_versions()) {
    if (version.starts_with("GLIBC_") && version_numbers(version.substr(6)) > version_numbers(glibc))
      glibc = version.substr(6);
  }
  return str(glibc.empty() ? "needs no particular glibc" : "needs glibc " + glibc,
             needed.empty() ? ", and no other library" : ", and " + join(needed));
}

std::string check_options(const CheckTarget& target) {
  return target.isolated([&] {
    // Without a config, a required option reads as a placeholder.
    const auto declared = [&] { return describe_component(target.load()).at("options"); };
    const Json options = declared();
    if (options != declared())
      throw Error("a second instance declares other options or defaults than the first");
    std::vector<std::string> silent;
    for (const Json& option : options) {
      if (option["help"].get<std::string>().empty()) silent.push_back(option["key"]);
    }
    return Json(str(options.size(), " declared",
                    silent.empty() ? "" : "; there is no help for " + join_some(silent)));
  });
}

}  // namespace graft::core
