#include "check/subprocess.h"

#include <fcntl.h>
#include <nlohmann/json.hpp>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <thread>

#include "base/log.h"
#include "runtime/signals.h"
#include "tensor/errors.h"

namespace graft::core {
namespace {

void run_as_child(const std::function<Json()>& body, File& outcome) {
  release_signals();
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const rlimit no_core{};
  if (!log::verbose()) {
    setrlimit(RLIMIT_CORE, &no_core);
    dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDERR_FILENO);
  }
  dup2(STDERR_FILENO, STDOUT_FILENO);
  Json report;
  try {
    report = {{"result", body()}};
  } catch (const std::exception& error) {
    report = {{"error", describe(error)}, {"input", dynamic_cast<const InputError*>(&error) != nullptr}};
  }
  outcome.write(to_text(report));
}

}  // namespace

Subprocess::Subprocess(const std::function<Json()>& body)
    : outcome_(memfd_create("outcome", MFD_CLOEXEC), "a check's outcome"), pid_(fork()) {
  if (pid_ < 0) throw Error("cannot start a process: ", system_reason(errno));
  if (pid_ > 0) return;
  // The child never leaves this frame: the parent's objects are not its to destroy.
  try {
    run_as_child(body, outcome_);
  } catch (...) {
    _exit(1);
  }
  _exit(0);
}

Subprocess::~Subprocess() {
  if (pid_ == 0) return;
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

Json Subprocess::result(double timeout) {
  int status = 0;
  while (waitpid(pid_, &status, WNOHANG) == 0 && stop_signal() == 0) {
    if (age_.seconds() > timeout)
      throw Error("it did not end within ", duration_text(timeout), "; if it is only slow, raise --timeout");
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  if (stop_signal() != 0) throw Interrupted();
  pid_ = 0;
  if (WIFSIGNALED(status))
    throw Error("it crashed with signal ", WTERMSIG(status), " (", strsignal(WTERMSIG(status)), ')');
  const Json report = parse_json(outcome_.read_at(0, outcome_.size()));
  if (!report.is_object()) throw Error("it ended the process, with status ", WEXITSTATUS(status));
  if (report.contains("result")) return report["result"];
  if (report["input"] == true) throw InputError(report["error"].get<std::string>());
  throw Error(report["error"].get<std::string>());
}

}  // namespace graft::core
