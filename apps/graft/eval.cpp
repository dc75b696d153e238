#include "base/log.h"
#include "command.h"

namespace graft::core {

void define_eval(Command& command) {
  auto& request = command.make<TrainedRequest>();
  auto& json = command.make<bool>();
  command.trained(request);
  command.flag("--json", json, "Print one JSON object");
  command.action([&] {
    log::reserve_stdout();
    const Json metrics = evaluate(request);
    if (json) {
      print(to_text(metrics) + '\n');
    } else {
      for (const auto& [name, value] : metrics.items())
        print(line(name, ' ', value.is_number_float() ? rounded(value, 6) : str(value)));
    }
    return 0;
  });
}

}  // namespace graft::core
