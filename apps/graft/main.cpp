#include <cstdio>
#include <cstdlib>

#include "base/log.h"
#include "base/system.h"
#include "command.h"
#include "common/console.h"
#include "distributed/ranks.h"
#include "launcher.h"
#include "relay.h"
#include "report/relay.h"
#include "runtime/device.h"
#include "tensor/errors.h"

namespace graft::core {
namespace {

int run(std::vector<std::string> arguments) {
  return run_command_line(
      std::move(arguments),
      {{"train", define_train, "Train a model, or resume a run"},
       {"sweep", define_sweep, "Train one run for each combination of some keys' values"},
       {"predict", define_predict, "Write a model's predictions for files or a data set"},
       {"sample", define_sample, "Write a model's samples"},
       {"eval", define_eval, "Print validation metrics"},
       {"average", define_average, "Average checkpoints of a run"},
       {"export", define_export, "Write one network's weights for PyTorch"},
       {"set", define_set, "Change losses, rates, transforms or reporters of a running job"},
       {"status", define_status, "Show how a run is doing"},
       {"stop", define_stop, "Save and stop a running job"},
       {"runs", define_runs, "List runs, with their results and what differs between them"},
       {"report", define_report, "Write a page with the curves and samples of runs"},
       {"plugins", define_plugins, "List, show, install or remove plugins"},
       {"new", define_new, "Write a project for a new model, loss or other plugin"},
       {"check", define_check, "Run the conformance checks on a plugin"},
       {"probe", define_probe, "Train on one given batch and write all that is computed"},
       {"inspect", define_inspect, "Show what graft reads from a file, or from a config's data"},
       {"fetch", define_fetch, "Bring a catalogued data set or weights into the cache"},
       {"schema", define_schema, "Print a JSON Schema of the config, for editors"},
       {"completion", define_completion, "Print a shell's completion script"}});
}

/// Reports the exception, and returns the exit status for it.
int report(const std::exception& error) {
  if (const auto* peer_error = dynamic_cast<const PeerError*>(&error)) {
    // Under graft's own launcher, the rank that failed has just said so on the same terminal.
    if (!is_launched_rank()) log::write(log::Level::error, error.what());
    return peer_error->status();
  }
  // LibTorch's own account, with its stack, has many lines.
  for (const std::string& part : log::verbose() ? split(describe(error), '\n') : std::vector{describe(error)})
    log::write(log::Level::error, part);
  return dynamic_cast<const InputError*>(&error) != nullptr ? 2 : 1;
}

/// Ends the process without taking LibTorch's table of operators apart, which costs half as long as a start.
/// Exit handlers run in reverse order, so those of plugins, which are loaded later, still come before this
/// one.
void exit_quickly(int status, void* /*argument*/ = nullptr) {
  std::ignore = std::fflush(nullptr);
  std::_Exit(status);
}

/// For an exception on a library's own thread, such as that of NCCL's watchdog after a time-out.
[[noreturn]] void report_uncaught() {
  try {
    if (std::current_exception()) throw;
  } catch (const std::exception& error) {
    exit_quickly(report(error));
  }
  std::abort();
}

}  // namespace
}  // namespace graft::core

int main(int argc, char** argv) {
  using namespace graft::core;
  if (environment("LD_PRELOAD").empty()) on_exit(exit_quickly, nullptr);  // Preloaded tools report at exit.
  tune_process();
  std::set_terminate(report_uncaught);
  if (argc == 2 && argv[1] == relay_argument) return relay_reports();
  const log::Subscription printing = console::attach();
  try {
    return run({argv, argv + argc});
  } catch (const std::exception& error) {
    const int status = report(error);
    // The threads of a failed process group may still be running, and would meet any destructor.
    if (has_launcher(environment)) exit_quickly(status);
    return status;
  }
}
