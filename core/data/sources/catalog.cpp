// Catalogued data sets and weights. Downloading is left to graft-fetch, a program of its own, so
// that the host links no HTTP client.
#include "base/error.h"
#include "base/system.h"
#include "data/sources/source.h"

namespace graft::core {

fs::path fetch_program() { return install_prefix() / "bin/graft-fetch"; }

fs::path catalogued(const std::string& name) {
  fs::path folder = fetched_folder(name);
  if (fs::exists(fetched_mark(name))) return folder;
  const int status = run_program({fetch_program(), "--", name});
  if (status == 127) throw Error("cannot run ", fetch_program());
  if (status != 0) throw InputError("'", name, "' could not be fetched; the reason is above.");
  return folder;
}

}  // namespace graft::core
