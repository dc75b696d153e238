#include "launcher.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmath>
#include <csignal>
#include <cstring>
#include <map>
#include <optional>
#include <thread>

#include "base/error.h"
#include "base/log.h"
#include "base/system.h"
#include "common/program.h"
#include "config/length.h"
#include "distributed/network.h"
#include "runtime/device.h"
#include "runtime/gpu.h"
#include "runtime/signals.h"

namespace graft::core {
namespace {

/// How long the others may take to notice a failure and leave by themselves, in seconds.
constexpr double grace = 10;

std::vector<std::string> environment_for(int rank, int count, const File& store) {
  std::map<std::string, std::string> variables = {{"RANK", str(rank)},
                                                  {"LOCAL_RANK", str(rank)},
                                                  {"WORLD_SIZE", str(count)},
                                                  {"LOCAL_WORLD_SIZE", str(count)},
                                                  {"MASTER_ADDR", "127.0.0.1"},
                                                  {"MASTER_PORT", str(port_of(store))},
                                                  {"TORCHELASTIC_USE_AGENT_STORE", "False"},
                                                  {"GRAFT_STORE_SOCKET", str(store.descriptor())}};
  for (char* const* entry = environ; *entry != nullptr; ++entry) {
    if (const char* equals = std::strchr(*entry, '='))
      variables.emplace(std::string(*entry, static_cast<size_t>(equals - *entry)), equals + 1);
  }
  std::vector<std::string> entries;
  entries.reserve(variables.size());
  for (const auto& [name, value] : variables) entries.push_back(str(name, '=', value));
  return entries;
}

/// Blocks SIGCHLD and the signals that children are passed, and returns them.
sigset_t block_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGCHLD, SIGHUP, SIGINT, SIGTERM, SIGUSR1}) sigaddset(&signals, signal);
  std::ignore = std::signal(SIGCHLD, SIG_DFL);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return signals;
}

/// Call after block_signals(): they stay blocked in the child, and wait until it has set up its handlers. It
/// gets `orphan_signal` when the parent dies, and inherits `descriptor` unless that is -1.
pid_t start_child(std::vector<std::string>& arguments, char* const* variables, int orphan_signal,
                  int descriptor = -1) {
  const std::vector<char*> argv = pointers_to(arguments);
  const fs::path program = own_program();
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child < 0) throw Error("cannot start a process: ", system_reason(errno));
  if (child > 0) return child;

  prctl(PR_SET_PDEATHSIG, orphan_signal);
  if (descriptor >= 0) fcntl(descriptor, F_SETFD, 0);
  if (getppid() == parent) execve(program.c_str(), argv.data(), variables);
  _exit(1);
}

pid_t start_rank(int rank, int count, std::vector<std::string>& arguments, const File& store) {
  std::vector<std::string> variables = environment_for(rank, count, store);
  return start_child(arguments, pointers_to(variables).data(), SIGKILL, rank == 0 ? store.descriptor() : -1);
}

class RankMonitor {
 public:
  explicit RankMonitor(std::map<pid_t, int> ranks) : ranks_(std::move(ranks)) {}

  int wait(const sigset_t& signals) {
    while (!ranks_.empty()) {
      const timespec tick{.tv_sec = 1};
      const int signal = sigtimedwait(&signals, nullptr, &tick);
      if (signal > 0 && signal != SIGCHLD) send(signal);
      reap();
      if (failed_ && failed_->seconds() > grace) {
        ending_ = true;
        send(SIGKILL);
      }
    }
    return status_;
  }

 private:
  void send(int signal) const {
    for (const auto& [pid, rank] : ranks_) kill(pid, signal);
  }

  void reap() {
    int status = 0;
    for (pid_t pid = 0; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
      const auto rank = ranks_.extract(pid);
      if (!rank || status == 0 || ending_) continue;
      if (WIFSIGNALED(status)) {
        log::write(log::Level::error, str("rank ", rank.mapped(), " was killed by signal ", WTERMSIG(status),
                                          " (", strsignal(WTERMSIG(status)), ")"));
      }
      // Those that merely lost a peer exit with 1, so any other status is nearer to the cause.
      if (status_ <= 1) status_ = WIFEXITED(status) ? WEXITSTATUS(status) : 1;
      // After a stop signal, the ranks leave together when the checkpoint is safe.
      if (!failed_ && (WIFSIGNALED(status) || WEXITSTATUS(status) < 128)) failed_.emplace();
    }
  }

  std::map<pid_t, int> ranks_;
  std::optional<Stopwatch> failed_;
  bool ending_ = false;
  int status_ = 0;
};

}  // namespace

int process_count(const std::string& nproc) {
  if (nproc.empty()) return 1;
  if (nproc == "auto") return std::max(1, gpu_count());
  const std::optional<double> count = parse_number(nproc);
  if (!count || *count < 1 || *count > 1024 || *count != std::floor(*count))
    throw InputError("--nproc must be auto or a count from 1 to 1024, but it is '", nproc, "'");
  return static_cast<int>(*count);
}

int launch_ranks(int count, std::vector<std::string> arguments) {
  const sigset_t signals = block_signals();
  std::map<pid_t, int> ranks;
  {
    const File store = listen_on_loopback(0);
    for (int rank = 0; rank < count; ++rank) ranks[start_rank(rank, count, arguments, store)] = rank;
  }
  return RankMonitor(std::move(ranks)).wait(signals);
}

bool is_launched_rank() { return !environment("GRAFT_STORE_SOCKET").empty(); }

int run_again(std::vector<std::string> arguments, const std::function<void()>& poll) {
  const sigset_t signals = block_signals();
  const pid_t child = start_child(arguments, environ, SIGTERM);
  pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
  int status = 0;
  for (bool told = false; waitpid(child, &status, WNOHANG) == 0;) {
    poll();
    if (stop_signal() != 0 && !std::exchange(told, true)) kill(child, stop_signal());
    if (take_save_request()) kill(child, SIGUSR1);
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

}  // namespace graft::core
