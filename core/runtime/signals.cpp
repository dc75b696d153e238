#include "runtime/signals.h"

#include <pthread.h>

#include <atomic>
#include <csignal>
#include <initializer_list>

#include "base/session_local.h"

namespace graft::core {
namespace {

std::atomic<int> stop_flag = 0;
std::atomic<bool> save_flag = false;
static_assert(std::atomic<int>::is_always_lock_free && std::atomic<bool>::is_always_lock_free);

/// A session of an embedding program has no signals.
struct StopRequest {
  std::atomic<int> signal = 0;
};

std::atomic<int>& own_stop_flag() { return is_embedded() ? session_local<StopRequest>().signal : stop_flag; }

void note_signal(int signal) {
  if (signal == SIGUSR1) {
    save_flag = true;
  } else {
    stop_flag = signal;
  }
}

/// Returns the handler before.
sighandler_t set_handler(int signal, sighandler_t handler) {
  struct sigaction action{};
  struct sigaction before{};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  sigaction(signal, &action, &before);
  return before.sa_handler;
}

}  // namespace

void expect_signals() {
  set_handler(SIGUSR1, note_signal);
  // Ctrl-C also ends the `tee` that the output goes to, and a file-size limit is a failed write:
  // neither may kill the run before it has saved or said why.
  set_handler(SIGPIPE, SIG_IGN);
  set_handler(SIGXFSZ, SIG_IGN);
  sigset_t none;
  sigemptyset(&none);
  pthread_sigmask(SIG_SETMASK, &none, nullptr);
}

void catch_signals() {
  set_handler(SIGINT, note_signal);
  set_handler(SIGTERM, note_signal);
  if (set_handler(SIGHUP, note_signal) == SIG_IGN) set_handler(SIGHUP, SIG_IGN);  // Under nohup.
}

void release_signals() {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) set_handler(signal, SIG_DFL);
}

void request_stop() { own_stop_flag() = SIGTERM; }

int stop_signal() { return own_stop_flag(); }

bool take_save_request() { return save_flag.exchange(false); }

}  // namespace graft::core
