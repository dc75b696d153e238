#include "runtime/idle_threads.h"

#include <dlfcn.h>

#include <fstream>
#include <utility>

#include "base/system.h"

namespace graft::core {
namespace {

/// In microseconds, since OpenMP's functions then count in those.
constexpr const char* own_blocktime = "1000us";

/// Null in another OpenMP runtime, or if the user has chosen.
template <class Function>
Function* blocktime_function(const char* name) {
  const std::string chosen = environment("OMP_WAIT_POLICY") + environment("KMP_BLOCKTIME");
  return chosen.empty() || chosen == own_blocktime ? reinterpret_cast<Function*>(dlsym(RTLD_DEFAULT, name))
                                                   : nullptr;
}

/// The seconds for which this thread could have run, but its core was busy. 0 if Linux does not count them.
double seconds_in_run_queue() {
  double running = 0;
  double waiting = 0;
  std::ifstream("/proc/thread-self/schedstat") >> running >> waiting;
  return waiting / 1e9;
}

/// Beside other busy processes, two threads of a team often share a core, and each barrier then lasts as long
/// as one of them spins. On free cores, sleeping sooner costs up to 15%.
class Spinning {
 public:
  void adapt() {
    constexpr double window = 0.05;
    if (set_ == nullptr || since_look_.seconds() < window) return;
    const double before = std::exchange(waited_, seconds_in_run_queue());
    const double seconds = since_look_.lap();
    brief_for_ = waited_ - before > 0.2 * seconds ? 10 * window : brief_for_ - seconds;
    set_(brief_for_ > 0 ? usual_ / 20 : usual_);
  }

 private:
  void (*set_)(int) = blocktime_function<void(int)>("kmp_set_blocktime");
  int usual_ = set_ == nullptr ? 0 : blocktime_function<int()>("kmp_get_blocktime")();
  Stopwatch since_look_;
  double waited_ = seconds_in_run_queue();
  double brief_for_ = 0;
};

}  // namespace

void limit_spinning_in_process() {
  // By default, a thread waits for 200 ms and yields all the while. Beside other busy processes, each yield
  // gives a time slice away, and a step takes twenty times as long.
  if (!environment("OMP_WAIT_POLICY").empty()) return;
  setenv("KMP_BLOCKTIME", own_blocktime, /*overwrite=*/0);
  setenv("KMP_USE_YIELD", "2", /*overwrite=*/0);  // Only with more threads than cores.
}

void limit_spinning_in_team() {
  const auto set_milliseconds = blocktime_function<void(int)>("kmp_set_blocktime");
  if (set_milliseconds != nullptr && environment("KMP_BLOCKTIME").empty()) set_milliseconds(1);
}

void adapt_spinning() {
  thread_local Spinning spinning;
  spinning.adapt();
}

}  // namespace graft::core
