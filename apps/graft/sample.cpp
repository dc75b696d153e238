#include "command.h"
#include "output_guard.h"

namespace graft::core {

void define_sample(Command& command) {
  auto& request = command.make<TrainedRequest>();
  auto& input = command.make<fs::path>();
  auto& out = command.make<fs::path>();
  command.trained(request);
  command.optional("--input PATH", input, "A picture, clip or tensor file to work on, or a folder of them");
  command.required("--out DIR", out, "The folder to write to");
  command.action([&] {
    if (!input.empty()) request.overrides.push_back(str("sample.input=", normal_path(input)));
    guard_output(out, OutputKind::folder, request, {request.weights});
    write_samples(request, out);
    return 0;
  });
}

}  // namespace graft::core
