#include "command.h"

namespace graft::core {

void define_train(Command& command) {
  auto& request = command.make<TrainRequest>();
  command.required("CONFIG", request.from, "A config file, or a run or checkpoint for the config in it");
  command.overrides(request);
  command.optional("--run-dir DIR", request.run_dir, "The run folder; by default runs/<config name>-<time>");
  command.optional("--resume WHAT", request.resume,
                   "auto (go on if there is a checkpoint, else start afresh), latest, best, or the path of a "
                   "checkpoint or run");
  command.flag("--archive", request.archive, "If the folder holds a run, rename it aside and start afresh");
  command.flag("--profile", request.profile, "Report the time by phase and operator, and write a trace");
  command.optional("--nproc N", request.nproc, "Ranks to start on this machine, or auto for one on each GPU");
  command.action([&] {
    request.command_line = command_line();
    return train(request);
  });
}

}  // namespace graft::core
