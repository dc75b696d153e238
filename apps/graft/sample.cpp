#include "command.h"

namespace graft::core {

void define_sample(Command& command) {
  auto& request = command.make<TrainedRequest>();
  auto& out = command.make<fs::path>();
  command.trained(request);
  command.required("--out", out, "The folder to write to");
  command.action([&] {
    for (const fs::path& file : write_samples(request, out)) print(str("wrote ", file, '\n'));
    return 0;
  });
}

}  // namespace graft::core
