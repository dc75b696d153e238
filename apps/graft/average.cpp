#include "command.h"

namespace graft::core {

void define_average(Command& command) {
  auto& request = command.make<AverageRequest>();
  auto& out = command.make<fs::path>();
  command.required("RUN", request.from, "A run folder");
  command.overrides(request);
  command.numbers("--steps", request.steps, "Average these steps: A,B,C");
  command.count("--last", request.last, "Or the newest so many checkpoints");
  command.count("--best", request.best, "Or the best so many, by checkpoint.best or else val/loss");
  command.required("--out", out, "The safetensors file to write");
  command.action([&] {
    if ((request.steps.empty() ? 0 : 1) + (request.last > 0 ? 1 : 0) + (request.best > 0 ? 1 : 0) != 1)
      throw InputError("give one of --steps, --last and --best");
    average_run(request, out);
    return 0;
  });
}

}  // namespace graft::core
