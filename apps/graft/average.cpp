#include "command.h"
#include "output_guard.h"

namespace graft::core {

void define_average(Command& command) {
  auto& request = command.make<AverageRequest>();
  auto& out = command.make<fs::path>();
  command.required("RUN", request.from, "A run folder");
  command.overrides(request);
  command.numbers("--steps A,B,C", request.steps, "Average the checkpoints of these steps");
  command.count("--last N", request.last, "Or the newest N");
  command.count("--best N", request.best, "Or the best N, by checkpoint.best or else val/loss");
  command.required("--out FILE", out, "The safetensors file to write");
  command.action([&] {
    if ((request.steps.empty() ? 0 : 1) + (request.last > 0 ? 1 : 0) + (request.best > 0 ? 1 : 0) != 1)
      throw InputError("give one of --steps, --last and --best");
    if (out.extension() == ".pt" || out.extension() == ".pth") {
      throw InputError(
          "--out ", out,
          ": the average is a safetensors file; `graft export RUN --weights FILE` makes a .pt of it");
    }
    guard_output(out, OutputKind::weights, request);
    average_run(request, out);
    return 0;
  });
}

}  // namespace graft::core
