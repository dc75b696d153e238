#include "command.h"
#include "common/program.h"
#include "common/progress_bar.h"
#include "launcher.h"
#include "runtime/device.h"
#include "runtime/signals.h"
#include "train/job.h"

namespace graft::core {
namespace {

int train(TrainArguments& arguments, const std::string& nproc) {
  expect_signals();
  const Ranks ranks = read_ranks(environment);
  console::set_rank(ranks.rank);
  if (const int count = is_launched_rank() ? 1 : process_count(nproc); count > 1) {
    if (ranks.size > 1) {
      throw InputError("--nproc starts the ranks itself, but a launcher has already started ", ranks.size,
                       "; leave one of them out");
    }
    rendezvous_timeout(arguments);  // So that a config that cannot be read is reported once.
    return launch_ranks(count, command_line());
  }

  ProgressBar bar;
  arguments.progress = bar.visible() ? &bar : nullptr;
  arguments.command_line = command_line();
  arguments.program = shell_word(own_program());
  if (!nproc.empty()) arguments.launch_flags = " --nproc " + nproc;
  const int signal = run_training(arguments, ranks);
  return signal == 0 ? 0 : 128 + signal;
}

}  // namespace

void define_train(Command& command) {
  auto& arguments = command.make<TrainArguments>();
  auto& nproc = command.make<std::string>();
  command.required("CONFIG", arguments.from, "A config file, or a run or checkpoint for the config in it");
  command.overrides(arguments);
  command.optional("--run-dir DIR", arguments.run_dir,
                   "The run folder; by default runs/<config name>-<time>");
  command.optional(
      "--resume WHAT", arguments.resume,
      "auto (go on if there is a checkpoint, else start afresh), latest, best, a step, or the path of a "
      "checkpoint or run");
  command.suggest([] { return split("auto latest best", ' '); }, /*or_path=*/true);
  command.flag("--archive", arguments.archive, "If the folder holds a run, rename it aside and start afresh");
  command.flag("--profile", arguments.profile, "Report the time by phase and operator, and write a trace");
  command.optional("--nproc N", nproc, "Ranks to start on this machine, or auto for one on each GPU");
  command.action([&] { return train(arguments, nproc); });
}

}  // namespace graft::core
