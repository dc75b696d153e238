#include "data/sources/catalog.h"

#include "base/error.h"
#include "base/fetched.h"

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
