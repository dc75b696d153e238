#include "command.h"
#include "output_guard.h"

namespace graft::core {

void define_export(Command& command) {
  auto& request = command.make<TrainedRequest>();
  auto& network = command.make<std::string>();
  auto& out = command.make<fs::path>();
  command.trained(request);
  command.optional("--network NAME", network, "Which network; by default the model's first");
  command.required("--out FILE", out, "The file to write: .safetensors, or .pt for torch.load");
  command.action([&] {
    guard_output(out, OutputKind::weights, request, {request.weights});
    export_network(request, network, out);
    return 0;
  });
}

}  // namespace graft::core
