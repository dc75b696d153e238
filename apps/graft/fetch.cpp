#include <unistd.h>

#include "command.h"
#include "data/sources/source.h"

namespace graft::core {

void define_fetch(Command& command) {
  auto& name = command.make<std::string>();
  command.optional(
      "NAME", name,
      "An entry of the catalogue, or hf://OWNER/NAME[@REVISION]; without it, the entries are listed");
  command.action([&]() -> int {
    const fs::path program = fetch_program();
    execl(program.c_str(), program.c_str(), "--", name.empty() ? nullptr : name.c_str(), nullptr);
    throw Error("cannot run ", program, ": ", system_reason(errno));
  });
}

}  // namespace graft::core
