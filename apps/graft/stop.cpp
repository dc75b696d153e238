#include <thread>

#include "base/log.h"
#include "base/system.h"
#include "checkpoint/requests.h"
#include "command.h"
#include "runtime/signals.h"
#include "status.h"

namespace graft::core {
namespace {

void ask_to_stop(const RunFolder& folder) {
  catch_signals();
  const StopRequest request(folder);
  const Stopwatch waiting;
  for (bool told = false; is_running(folder); std::this_thread::sleep_for(std::chrono::milliseconds(20))) {
    if (stop_signal() != 0) throw Error("interrupted; the job still stops if it has seen the request");
    request.renew();
    if (waiting.seconds() > 5 && !std::exchange(told, true))
      log::info("waiting for the job to end its step and save");
  }
}

int stop_job(const RunFolder& folder) {
  console::reserve_stdout();
  if (!is_running(folder)) {
    throw InputError(
        "no job is running in ", folder.path, " (it is ",
        folder.holds_run() ? read_status(folder)["state"].get<std::string>() : "not a run folder", ')');
  }
  ask_to_stop(folder);
  if (!folder.holds_run()) {  // A sweep, or a job that failed as it started.
    print(line("the job in ", folder.path, " has ended"));
    return 0;
  }

  const Json status = read_status(folder);
  const std::string state = status["state"];
  const std::string saved = status["last_checkpoint"].is_null()
                                ? "it has no checkpoint"
                                : "its checkpoint is " + status["last_checkpoint"].get<std::string>();
  if (state != "stopped" && state != "finished") {
    throw Error("the job ", state == "failed" ? "failed" : "died", " before it could stop; see ",
                folder.log(0), ", and ", saved);
  }
  print(line("the job has ", state, " after step ", status["step"], "; ", saved));
  return 0;
}

}  // namespace

void define_stop(Command& command) {
  auto& folder = command.make<RunFolder>();
  command.required("RUN", folder.path, "The folder of a running job, or of a sweep");
  command.action([&] { return stop_job(folder); });
}

}  // namespace graft::core
