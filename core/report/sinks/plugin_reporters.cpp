#include "report/sinks/plugin_reporters.h"

#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "base/log.h"
#include "base/system.h"

namespace graft::core {
namespace {

/// Returns its process id, or 0 if it cannot be started.
pid_t spawn_relay(const File& socket) {
  std::vector<std::string> arguments{install_prefix() / "bin/graft", std::string(relay_argument)};
  const std::vector<char*> argv = pointers_to(arguments);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, socket.descriptor(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  // A signal for the whole job must leave it to report the job's end.
  sigset_t blocked;
  sigemptyset(&blocked);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGUSR1, SIGPIPE, SIGTTOU}) sigaddset(&blocked, signal);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &blocked);
  // In a process group of its own, so that what it starts can be ended with it.
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETPGROUP);
  pid_t child = 0;
  const int failure = posix_spawn(&child, argv[0], &actions, &attributes, argv.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  return failure == 0 ? child : 0;
}

}  // namespace

class PluginReporters::Process {
 public:
  explicit Process(ReporterSetup its_setup) : setup(std::move(its_setup)) {
    std::array ends{-1, -1};
    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data());
    socket_ = MessageSocket(File(ends[0], "a reporter's socket"));
    other_end_.emplace(ends[1], "a reporter's socket");
  }
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process() { end(); }

  /// Until then its messages wait.
  void start() {
    if (!other_end_) return;
    pid_ = other_end_->descriptor() < 0 ? 0 : spawn_relay(*other_end_);
    other_end_.reset();
    if (finishing_) finishing_.emplace();
    unanswered_.emplace();
    if (pid_ == 0) complain("cannot be started");
  }

  void send(const Json& message) {
    constexpr size_t longest_backlog = 1 << 24;  // A later line of metrics brings the earlier ones with it.
    if (!is_over_ && socket_.unsent_bytes() < longest_backlog) socket_.send(message);
    if (!unanswered_) unanswered_.emplace();
  }

  void tell_to_finish(const std::string& state) {
    socket_.send({{"finish", state}});
    finishing_.emplace();
  }

  /// Returns whether it is over.
  bool tend(double timeout) {
    if (is_over_ || other_end_) return is_over_;
    for (const Json& message : socket_.exchange()) {
      if (message.contains("answer")) {
        unanswered_.reset();
      } else {
        log::write(message.value("level", log::Level::info), message.value("line", ""));
      }
    }
    if (socket_.is_closed()) {
      const int status = end();
      if (WIFSIGNALED(status)) complain(str("has crashed with signal ", WTERMSIG(status)));
      if (WIFEXITED(status) && WEXITSTATUS(status) != 0)
        complain(str("has ended with status ", WEXITSTATUS(status)));
    } else if (finishing_ && finishing_->seconds() > timeout) {
      cut_off(timeout);
    } else if (finishing_ && finishing_->seconds() > last_chance && unanswered_ &&
               unanswered_->seconds() > timeout) {
      complain(
          str("has taken no report for ", duration_text(unanswered_->seconds()), ", and is not waited for"));
      end();
    }
    return is_over_;
  }

  void cut_off(double timeout) {
    if (is_over_) return;
    end();
    complain(str("has not ended within log.reporter_timeout (", duration_text(timeout), ')'));
  }

  void wait(double seconds) const { socket_.wait(seconds); }

  ReporterSetup setup;

 private:
  /// Returns how it ended. An exit that has begun keeps its status.
  int end() {
    int status = 0;
    if (const pid_t pid = std::exchange(pid_, 0); pid != 0) {
      kill(-pid, SIGKILL);
      waitpid(pid, &status, 0);
    }
    is_over_ = true;
    return status;
  }

  void complain(const std::string& what) const {
    log::warn("the reporter ", setup.name, ' ', what, ". A resume gives it the metrics that it lacks.");
  }

  /// Seconds for one that was stuck before the run ended, in case its server has just come back.
  static constexpr double last_chance = 0.5;

  MessageSocket socket_{File(-1, "")};
  std::optional<File> other_end_;  ///< Until it is started.
  pid_t pid_ = 0;
  bool is_over_ = false;
  std::optional<Stopwatch> finishing_;
  std::optional<Stopwatch> unanswered_;
};

PluginReporters::PluginReporters(const RunFolder& run, double timeout) : run_(&run), timeout_(timeout) {}

PluginReporters::~PluginReporters() = default;

void PluginReporters::use(std::vector<ReporterSetup> setups, const Json& config, int64_t step,
                          int64_t reported_step) {
  for (auto process = active_.begin(); process != active_.end();) {
    if (const auto kept = std::ranges::find(setups, process->setup); kept != setups.end()) {
      setups.erase(kept);
      ++process;
    } else {
      process->tell_to_finish("removed");
      removed_.splice(removed_.end(), active_, process++);
    }
  }
  for (const ReporterSetup& setup : setups) {
    Process& process = active_.emplace_back(setup);
    process.send({{"setup", setup},
                  {"folder", normal_path(run_->path).string()},
                  {"step", step},
                  {"reported_step", reported_step},
                  {"config", config}});
  }
  tend();
}

void PluginReporters::tend() {
  removed_.remove_if([&](Process& process) { return process.tend(timeout_); });
  for (std::list<Process>* list : {&removed_, &active_}) {
    for (Process& process : *list) {
      // It may write where one that it replaces does, so those go first, each in its turn.
      const auto first = std::ranges::find_if(
          removed_, [&](const Process& other) { return other.setup.name == process.setup.name; });
      if (first == removed_.end() || &*first == &process) process.start();
    }
  }
  for (Process& process : active_) process.tend(timeout_);
}

void PluginReporters::tell_all(const Json& message) {
  for (Process& process : active_) process.send(message);
  tend();
}

void PluginReporters::metrics(const RunProgress& progress, const Values& /*values*/) {
  tell_all({{"metrics", progress.step}, {"time", wall_time()}});
}

void PluginReporters::artefact(int64_t step, const ArtefactReport& report) {
  for (const ArtefactFile& file : report.files) {
    tell_all({{"artefact", file.path.lexically_relative(run_->path).string()},
              {"step", step},
              {"kind", report.artefact.kind}});
  }
}

void PluginReporters::finish(const RunProgress& /*progress*/, const std::string& state,
                             const std::string& /*reason*/) {
  for (Process& process : active_) process.tell_to_finish(state);
  for (const Stopwatch watch; watch.seconds() <= timeout_;) {
    tend();
    active_.remove_if([&](Process& process) { return process.tend(timeout_); });
    if (active_.empty() && removed_.empty()) return;
    (removed_.empty() ? active_ : removed_).front().wait(0.02);
  }
  active_.splice(active_.begin(), removed_);
  for (Process& process : active_) process.cut_off(timeout_);
  active_.clear();
}

}  // namespace graft::core
