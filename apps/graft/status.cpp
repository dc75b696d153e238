#include "report/status.h"

#include "command.h"

namespace graft::core {

void define_status(Command& command) {
  auto& run = command.make<RunFolder>();
  auto& json = command.make<bool>();
  command.required("RUN", run.path, "A run folder");
  command.flag("--json", json, "Print one JSON object");
  command.action([&] {
    const Json status = read_status(run);
    print(json ? to_text(status) + '\n' : status_text(status));
    return 0;
  });
}

}  // namespace graft::core
