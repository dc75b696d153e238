#include "pretrained/hub_address.h"

#include <map>

#include "base/error.h"
#include "base/log.h"
#include "base/scratch.h"
#include "base/session_local.h"
#include "base/system.h"
#include "data/sources/source.h"

namespace graft::core {

fs::path local_weights(const fs::path& path) {
  struct Fetched : std::map<std::string, fs::path> {};
  auto& fetched = session_local<Fetched>();
  const std::string& address = path.native();
  if (!address.starts_with("hf://")) return path;
  if (const auto found = fetched.find(address); found != fetched.end()) return found->second;

  const ScratchFolder scratch("fetch");
  const fs::path link = scratch.path() / "snapshot";
  run_fetch({"--link", link, address}, address);
  const fs::path& folder = fetched[address] = fs::read_symlink(link);
  log::info(address, " is commit ", folder.filename());
  return folder;
}

}  // namespace graft::core
