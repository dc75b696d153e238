#include "relay.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cmath>
#include <csignal>
#include <deque>
#include <fstream>
#include <mutex>

#include "base/log.h"
#include "base/system.h"
#include "checkpoint/run_folder.h"
#include "plugin/instance.h"
#include "report/relay.h"

namespace graft::core {
namespace {

void end_process_group(int /*signal*/) {
  kill(-getpid(), SIGKILL);
  _exit(1);
}

/// Takes the socket off the standard input, and sees to it that neither this process nor one that it starts
/// outlives the job.
File attach_to_job() {
  struct sigaction action{};
  action.sa_handler = end_process_group;
  sigaction(SIGRTMAX, &action, nullptr);
  prctl(PR_SET_PDEATHSIG, SIGRTMAX);
  ucred job{};
  socklen_t size = sizeof(job);
  if (getsockopt(STDIN_FILENO, SOL_SOCKET, SO_PEERCRED, &job, &size) != 0 || job.pid != getppid())
    _exit(2);  // The job has gone already, or there is none.
  File socket(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0), "the job's socket");
  const File nothing(open("/dev/null", O_RDONLY | O_CLOEXEC), "/dev/null");
  dup2(nothing.descriptor(), STDIN_FILENO);
  return socket;
}

/// The job, as this process sees it: a queue of messages, and a log.
class ReportingJob {
 public:
  /// Waits for the next message, unless one has come.
  Json next() {
    while (!has_message()) socket_.wait(60);
    Json message = std::move(messages_.front());
    messages_.pop_front();
    return message;
  }

  bool has_message() {
    exchange();
    return !messages_.empty();
  }

  bool has_ended() const { return has_ended_; }

  /// Returns early if the job ends.
  void pause(double seconds) {
    for (const Stopwatch watch; !has_ended_ && watch.seconds() < seconds; exchange())
      socket_.wait(seconds - watch.seconds());
  }

  void write_log(log::Level level, const std::string& line) {
    const std::scoped_lock lock(mutex_);
    const bool is_marked =
        level == log::Level::warning || level == log::Level::error;  // The job marks it again.
    socket_.send({{"level", level}, {"line", is_marked ? line.substr(line.find(' ') + 1) : line}});
    exchange();
  }

  /// Tells the job that the reporter is at work: at once if `is_done`, and otherwise now and then.
  void answer(bool is_done) {
    const std::scoped_lock lock(mutex_);
    if (!is_done && since_answer_.seconds() < 0.25) return;
    since_answer_ = {};
    socket_.send({{"answer", true}});
    exchange();
  }

 private:
  void exchange() {
    const std::scoped_lock lock(mutex_);  // A reporter's own threads may log.
    for (Json& message : socket_.exchange()) {
      constexpr size_t longest_queue = 100'000;  // A later line of metrics brings the earlier ones with it.
      has_ended_ = has_ended_ || message.contains("finish");
      if (messages_.size() >= longest_queue && messages_.back().contains("metrics")) messages_.pop_back();
      messages_.push_back(std::move(message));
    }
    if (socket_.is_closed() && !std::exchange(has_ended_, true)) messages_.push_back({{"finish", "failed"}});
  }

  std::recursive_mutex mutex_;
  MessageSocket socket_{attach_to_job()};
  std::deque<Json> messages_;
  bool has_ended_ = false;
  Stopwatch since_answer_;
};

/// Ends the reporting.
struct GivenUp : std::exception {};

void add_flattened(const Json& value, const std::string& key, Json& flat) {
  if (value.is_object()) {
    for (const auto& [name, below] : value.items()) add_flattened(below, str(key, '.', name), flat);
  } else if (!value.is_null()) {
    append_member(flat, key, value.is_string() ? value.get<std::string>() : to_text(value));
  }
}

class Relay {
 public:
  Relay(ReportingJob& job, const ReporterSetup& setup, const RunFolder& run)
      : job_(&job),
        options_(tree_of(setup.options, "log.reporters")),
        reporter_(Registry({setup.library}).load("reporter", setup.name), options_.root()),
        metrics_(run.metrics()) {}

  void run(const Json& first) {
    Json run = {{"folder", first.at("folder")}, {"step", first.at("step")}};
    add_flattened(first.at("config"), "config", run);
    const Map description = to_map(run);
    if (!attempt("start", reporter_.table.start, &description, &known_step_)) throw GivenUp();
    const int64_t reported = first.at("reported_step");
    known_step_ = std::min(known_step_, reported);
    report_metrics(reported, wall_time());

    for (;;) {
      if (!job_->has_message()) {
        attempt("flush", reporter_.table.flush);
        job_->pause(1);  // Reports gather meanwhile, so that a quick run does not flood a server.
      }
      const Json message = job_->next();
      if (message.contains("metrics")) report_metrics(message["metrics"], message["time"]);
      if (message.contains("artefact")) {
        attempt("artefact", reporter_.table.artefact, message["step"].get<int64_t>(),
                message["kind"].get<uint32_t>(), message["artefact"].get_ref<const std::string&>().c_str());
      }
      if (!message.contains("finish")) continue;
      attempt("flush", reporter_.table.flush);
      attempt("finish", reporter_.table.finish, message["finish"].get_ref<const std::string&>().c_str());
      return;
    }
  }

 private:
  /// The lines of metrics.jsonl up to `step` that it has not had.
  void report_metrics(int64_t step, double time) {
    for (std::string text;;) {
      const std::streampos start = metrics_.tellg();
      const bool is_whole = std::getline(metrics_, text) && !metrics_.eof();
      const Json line = parse_json(text);
      const bool has_step = line.contains("step") && line["step"].is_number_integer();
      if (!is_whole || (has_step && line["step"] > step)) {
        metrics_.clear();
        metrics_.seekg(start);
        return;
      }
      if (!has_step || line["step"] <= known_step_) continue;
      Map values;
      for (const auto& [name, value] : line.items()) {
        const double number = value.is_number() ? value.get<double>() : NAN;
        if (name != "step") values.set(name, Value({GRAFT_VALUE_FLOAT, 0, {.real = number}}));
      }
      attempt("metrics", reporter_.table.metrics, line["step"].get<int64_t>(), time, &values);
    }
  }

  /// Calls a hook until it succeeds. Returns false if it has refused the call for good.
  template <class Hook, class... Arguments>
  bool attempt(const char* name, Hook* hook, Arguments... arguments) {
    constexpr double longest_pause = 60;
    for (double pause = 0.5;; pause = std::min(2 * pause, longest_pause)) {
      const bool is_last = job_->has_ended();
      try {
        reporter_.call(name, hook, arguments...);
        job_->answer(std::string_view(name) == "flush");
        return true;
      } catch (const InputError& error) {
        complain(error.what());
        return false;
      } catch (const Error& error) {
        complain(str(error.what(), is_last ? "" : "; it will be tried again"));
        if (is_last) throw GivenUp();
      }
      job_->pause(pause);
    }
  }

  void complain(const std::string& message) {
    constexpr size_t most = 20;
    if (complaints_.size() < most && complaints_.insert(message).second) log::warn("the reporter ", message);
  }

  ReportingJob* job_;
  Config options_;
  InstanceOf<graft_reporter> reporter_;
  std::ifstream metrics_;
  int64_t known_step_ = -1;
  std::set<std::string> complaints_;
};

}  // namespace

int relay_reports() try {
  // Never destroyed, so that the job sees the socket close only when the exit status stands.
  static ReportingJob& job = *new ReportingJob;
  const log::Subscription logging(
      [](log::Level level, const std::string& line) { job.write_log(level, line); });
  const Json first = job.next();
  if (!first.contains("setup")) return 2;
  const ReporterSetup setup = first["setup"];
  try {
    Relay(job, setup, {first.at("folder").get<std::string>()}).run(first);
  } catch (const GivenUp&) {
    log::warn("the reporter ", setup.name,
              " has been given up. A resume gives it the metrics that it lacks.");
  } catch (const std::exception& error) {
    log::warn("the reporter ", setup.name, " has failed: ", describe(error));
  }
  return 0;
} catch (...) {
  return 1;  // The job logs the status.
}

}  // namespace graft::core
