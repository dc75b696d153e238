// Catalogued data sets and weights. Downloading is left to graft-fetch, a program of its own, so
// that the host links no HTTP client.
#include "base/error.h"
#include "base/log.h"
#include "base/session_local.h"
#include "base/system.h"
#include "data/sources/source.h"

namespace graft::core {

fs::path fetch_program() { return install_prefix() / "bin/graft-fetch"; }

void run_fetch(std::vector<std::string> arguments, const std::string& what) {
  const fs::path program = fetch_program();
  arguments.insert(arguments.begin(), program);
  std::string output;
  const int status = run_program(arguments, ".", is_embedded() ? &output : nullptr);
  output.erase(output.find_last_not_of('\n') + 1);
  if (status == 127) throw Error("cannot run ", program);
  if (status != 0) {
    throw InputError(what, " could not be fetched",
                     output.empty() ? "; the reason is above." : ": " + output);
  }
  if (!output.empty()) log::info(output);
}

fs::path catalogued(const std::string& name) {
  fs::path folder = fetched_folder(name);
  if (!fs::exists(fetched_mark(name))) run_fetch({"--", name}, str("'", name, "'"));
  return folder;
}

}  // namespace graft::core
