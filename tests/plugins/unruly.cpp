// A reporter that notes its calls in unruly.txt, and misbehaves at step 3.
#include <graft/graft.hpp>
#include <spawn.h>
#include <sys/resource.h>
#include <unistd.h>

#include <fstream>
#include <iostream>

using namespace graft;

namespace {

class Unruly {
 public:
  explicit Unruly(const Options& options)
      : fault_(options.choice("fault", {"none", "fail_once", "fail", "refuse", "hang", "crash", "exit"},
                              "What it does at step 3.")),
        has_child_(options.flag("child", false, "Start a process that sleeps.")) {}

  int64_t start(const MapView& run) {
    calls_.open(run.text("folder") + "/unruly.txt", std::ios::app);
    std::ofstream processes(run.text("folder") + "/processes.txt", std::ios::app);
    processes << getpid() << '\n';
    if (has_child_) processes << start_sleeper() << '\n';
    std::cout << "unruly prints\n" << std::flush;
    note("start");
    return -1;
  }

  void metrics(int64_t step, double /*time*/, const MapView& /*values*/) {
    note(std::to_string(step));
    if (step != 3) return;
    if (fault_ == "fail" || (fault_ == "fail_once" && !std::exchange(has_failed_, true)))
      throw Error("it is out of order");
    if (fault_ == "refuse") throw InputError("it dislikes this step");
    if (fault_ == "hang") sleep(600);
    if (fault_ == "exit") _exit(7);
    if (fault_ == "crash") {
      const rlimit no_core{};
      setrlimit(RLIMIT_CORE, &no_core);
      std::abort();
    }
  }

  void finish(std::string_view state) { note(state); }

 private:
  static pid_t start_sleeper() {
    std::string program = "sleep";
    std::string seconds = "600";
    const std::array<char*, 3> arguments{program.data(), seconds.data(), nullptr};
    pid_t child = 0;
    if (posix_spawnp(&child, arguments[0], nullptr, nullptr, arguments.data(), environ) != 0)
      throw Error("cannot start sleep");
    return child;
  }

  void note(std::string_view call) { calls_ << call << ' ' << std::flush; }

  std::string fault_;
  bool has_child_;
  bool has_failed_ = false;
  std::ofstream calls_;
};

}  // namespace

GRAFT_REPORTER(unruly, Unruly, "A test of reporters that fail.");
