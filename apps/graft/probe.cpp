#include "command.h"
#include "output_guard.h"

namespace graft::core {

void define_probe(Command& command) {
  auto& request = command.make<Request>();
  auto& weights = command.make<fs::path>();
  auto& batch = command.make<fs::path>();
  auto& out = command.make<fs::path>();
  command.required("CONFIG", request.from, "A config; it needs no data");
  command.overrides(request);
  command.required("--weights FILE", weights, "The weights to start from");
  command.required("--batch FILE", batch, "The batch's tensors, and those that stand in for named draws");
  command.required("--out FILE", out, "The safetensors file to write");
  command.action([&] {
    guard_output(out, OutputKind::weights, request, {weights, batch});
    probe(request, weights, batch, out);
    return 0;
  });
}

}  // namespace graft::core
