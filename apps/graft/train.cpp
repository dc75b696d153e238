#include "command.h"
#include "common/program.h"
#include "common/progress_bar.h"
#include "launcher.h"
#include "runtime/device.h"
#include "runtime/signals.h"
#include "train/job.h"

namespace graft::core {
namespace {

int process_count(const std::string& nproc) {
  if (nproc.empty()) return 1;
  if (nproc == "auto") return std::max(1, gpu_count());
  const std::optional<double> count = parse_number(nproc);
  if (!count || *count < 1 || *count > 1024 || *count != std::floor(*count))
    throw InputError("--nproc must be auto or a count from 1 to 1024, but it is '", nproc, "'");
  return static_cast<int>(*count);
}

int train(TrainArguments& request, const std::string& nproc) {
  expect_signals();
  const Ranks ranks = read_ranks(environment);
  console::set_rank(ranks.rank);
  if (const int count = is_launched_rank() ? 1 : process_count(nproc); count > 1) {
    if (ranks.size > 1) {
      throw InputError("--nproc starts the ranks itself, but a launcher has already started ", ranks.size,
                       "; leave one of them out");
    }
    rendezvous_timeout(request);  // So that a config that cannot be read is reported once.
    return launch_ranks(count, command_line());
  }

  ProgressBar bar;
  request.progress = bar.visible() ? &bar : nullptr;
  request.command_line = command_line();
  request.program = shell_word(own_program());
  if (!nproc.empty()) request.launch_flags = " --nproc " + nproc;
  const int signal = run_training(request, ranks);
  return signal == 0 ? 0 : 128 + signal;
}

}  // namespace

void define_train(Command& command) {
  auto& request = command.make<TrainArguments>();
  auto& nproc = command.make<std::string>();
  command.required("CONFIG", request.from, "A config file, or a run or checkpoint for the config in it");
  command.overrides(request);
  command.optional("--run-dir DIR", request.run_dir, "The run folder; by default runs/<config name>-<time>");
  command.optional("--resume WHAT", request.resume,
                   "auto (go on if there is a checkpoint, else start afresh), latest, best, or the path of a "
                   "checkpoint or run");
  command.flag("--archive", request.archive, "If the folder holds a run, rename it aside and start afresh");
  command.flag("--profile", request.profile, "Report the time by phase and operator, and write a trace");
  command.optional("--nproc N", nproc, "Ranks to start on this machine, or auto for one on each GPU");
  command.action([&] { return train(request, nproc); });
}

}  // namespace graft::core
