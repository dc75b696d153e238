#include <thread>

#include "base/log.h"
#include "base/system.h"
#include "checkpoint/requests.h"
#include "command.h"
#include "runtime/signals.h"
#include "status.h"

namespace graft::core {
namespace {

Json ask_job(const RunFolder& run, const std::vector<std::string>& overrides) {
  parse_overrides(overrides, {});  // Reports syntax errors without asking the job.
  if (!is_running(run)) {
    throw InputError(
        "no job is running in ", run.path, " (it is ", read_status(run)["state"].get<std::string>(),
        "). To go on with other settings: graft train ", shell_word(run.path), " --resume latest KEY=VALUE");
  }
  catch_signals();
  const PendingRequest request(run, {{"set", overrides}, {"folder", fs::current_path().string()}});
  const Stopwatch waiting;
  for (bool told = false;; std::this_thread::sleep_for(std::chrono::milliseconds(10))) {
    const bool running = is_running(run);
    if (Json answer = request.answer(); !answer.is_null()) return answer;
    if (stop_signal() != 0 || !running) {
      const char* event = running ? "interrupted" : "the job ended";
      if (request.withdraw())
        throw InputError(event, " before the change was taken up, so nothing has changed");
      throw Error(event, " while the change was on trial; it holds if ", run.config(),
                  " lists it under `changes`");
    }
    if (waiting.seconds() > 5 && !std::exchange(told, true))
      log::info("waiting for the job to end its step; Ctrl-C withdraws the change");
  }
}

}  // namespace

void define_set(Command& command) {
  auto& run = command.make<RunFolder>();
  auto& overrides = command.make<std::vector<std::string>>();
  auto& json = command.make<bool>();
  command.required("RUN", run.path, "The folder of a running job");
  command.words("SETTINGS", overrides,
                "New values, such as losses.reconstruction.use=l2; all are taken, or none");
  command.flag("--json", json, "Print the change as `changes` records it");
  command.action([&] {
    console::reserve_stdout();
    const Json answer = ask_job(run, overrides);
    if (answer.contains("refused")) throw InputError("refused: ", answer["refused"].get<std::string>());
    print(json ? to_text(answer) + '\n' : str("the change took effect at step ", answer.at("step"), '\n'));
    return 0;
  });
}

}  // namespace graft::core
