#include "embed/handle.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "abi/boundary.h"
#include "base/session_local.h"
#include "embed/worker.h"
#include "runtime/global_settings.h"

struct graft_session {
  graft::core::SessionState state;
  std::optional<graft::core::log::Subscription> callback;
  std::optional<graft::core::Session> session;
};

namespace graft::core {
namespace {

std::atomic<bool> has_had_sessions = false;
bool is_exiting = false;  ///< For the worker thread, as is the next.

std::set<graft_session*>& open_handles() {
  static auto* const handles = new std::set<graft_session*>;
  return *handles;
}

/// On the worker thread.
graft_error* in_turn(graft_session& handle, const std::function<void()>& work) {
  const SessionScope scope(handle.state);
  return guarded([&] {
    if (is_exiting) throw Error("the program is exiting, and graft has saved and closed its sessions");
    const BorrowedSettings borrowed;
    work();
  });
}

/// Within its turn: its threads end, its files close, and the memory of its tensors goes back to the system.
void dismantle(graft_session& handle) {
  handle.session.reset();
  handle.callback.reset();
  open_handles().erase(&handle);
  release_cached_memory();
}

graft_error* end_session(graft_session& handle) {
  return in_turn(handle, [&] {
    const auto ending = [](graft_session* ended) { dismantle(*ended); };
    const std::unique_ptr<graft_session, decltype(ending)> at_the_end(&handle);
    handle.session.value().close();
  });
}

graft_error* on_worker(const std::function<graft_error*()>& work) {
  return guarded([&] {
    graft_error* failure = nullptr;
    run_on_worker([&] { failure = work(); });
    return failure;
  });
}

/// A failure is in the run's log, and nobody else is left to tell.
void end_all_sessions() {
  if (!has_had_sessions) return;
  delete on_worker([] {
    for (graft_session* handle : std::set(open_handles())) {
      {
        const SessionScope scope(handle->state);
        handle->callback.reset();  // What it refers to may have gone with main().
      }
      delete end_session(*handle);
    }
    is_exiting = true;
    return nullptr;
  });
}

/// exit() destroys LibTorch's statics and graft's, in part before it runs the program's handlers and
/// destructors. Before all of them, it destroys the thread-local objects of its own thread.
struct ExitWatch {
  ExitWatch() = default;
  ExitWatch(const ExitWatch&) = delete;
  ExitWatch& operator=(const ExitWatch&) = delete;
  ~ExitWatch() {
    if (syscall(SYS_gettid) == getpid()) end_all_sessions();
  }
};

[[gnu::constructor]] void watch_for_exit() { thread_local const ExitWatch watch; }

void subscribe(graft_session& handle, const graft_session_options& options) {
  if (options.log == nullptr) return;
  handle.callback.emplace([options](log::Level level, const std::string& line) {
    if (level == log::Level::record) return;
    options.log(options.log_state, std::min<uint32_t>(static_cast<uint32_t>(level), GRAFT_LOG_WARNING),
                line.c_str());
  });
}

}  // namespace

graft_error* open_handle(const fs::path& from, const graft_session_options& options, bool trains,
                         graft_session*& opened) {
  watch_for_exit();  // The library may have been loaded on another thread than the main one.
  has_had_sessions = true;
  return on_worker([&] {
    auto handle = std::make_unique<graft_session>();
    graft_error* const failure = in_turn(*handle, [&] {
      try {
        subscribe(*handle, options);
        handle->session.emplace(from, options, trains);
        open_handles().insert(handle.get());
      } catch (...) {
        dismantle(*handle);
        throw;
      }
    });
    if (failure == nullptr) opened = handle.release();
    return failure;
  });
}

graft_error* call_handle(graft_session& handle, const std::function<void(Session&)>& work) {
  return on_worker([&] { return in_turn(handle, [&] { work(handle.session.value()); }); });
}

graft_error* close_handle(graft_session& handle) {
  return on_worker([&] {
    const std::unique_ptr<graft_session> owned(&handle);
    return is_exiting ? nullptr : end_session(handle);
  });
}

}  // namespace graft::core
