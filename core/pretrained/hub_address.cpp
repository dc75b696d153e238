#include "pretrained/hub_address.h"

#include <map>

#include "base/error.h"
#include "base/log.h"
#include "base/scratch.h"
#include "base/system.h"
#include "data/sources/source.h"

namespace graft::core {

fs::path local_weights(const fs::path& path) {
  static std::map<std::string, fs::path> fetched;
  const std::string& address = path.native();
  if (!address.starts_with("hf://")) return path;
  if (const auto found = fetched.find(address); found != fetched.end()) return found->second;

  const ScratchFolder scratch("fetch");
  const fs::path link = scratch.path() / "snapshot";
  const int status = run_program({fetch_program(), "--link", link, address});
  if (status == 127) throw Error("cannot run ", fetch_program());
  if (status != 0) throw InputError(address, " could not be fetched; the reason is above.");
  const fs::path& folder = fetched[address] = fs::read_symlink(link);
  log::info(address, " is commit ", folder.filename());
  return folder;
}

}  // namespace graft::core
