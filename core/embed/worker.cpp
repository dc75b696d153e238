#include "embed/worker.h"

#include <pthread.h>
#include <unistd.h>

#include <cfenv>
#include <condition_variable>
#include <csignal>
#include <deque>
#include <future>

#include "base/error.h"
#include "base/session_local.h"
#include "base/system.h"
#include "runtime/idle_threads.h"

namespace graft::core {
namespace {

class Worker {
 public:
  /// The threads that it starts inherit its mask, so none of graft's takes a signal that is meant for the
  /// program. A broken pipe is then only a failed write.
  Worker() {
    sigset_t blocked;
    sigset_t before;
    sigfillset(&blocked);
    for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP, SIGSYS})
      sigdelset(&blocked, fault);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, size_t{16} << 20);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    pthread_t thread{};
    const auto start = [](void* self) -> void* { static_cast<Worker*>(self)->serve(); };
    const int failure = pthread_create(&thread, &attributes, start, this);
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    pthread_attr_destroy(&attributes);
    if (failure != 0) throw Error("cannot start graft's thread: ", system_reason(failure));
  }

  void run(const std::function<void()>& work) {
    if (getpid() != process_)
      throw Error("graft's threads did not come along into this child of fork(); fork before the first call");
    std::packaged_task<void()> task(std::cref(work));
    std::future<void> done = task.get_future();
    {
      const std::scoped_lock lock(mutex_);
      waiting_.push_back(std::move(task));
    }
    arrived_.notify_one();
    done.get();
  }

 private:
  [[noreturn]] void serve() {
    pthread_setname_np(pthread_self(), "graft");
    sched_setaffinity(0, sizeof(cpu_set_t), &initial_affinity());  // OpenMP may have pinned the caller since.
    std::fesetenv(FE_DFL_ENV);  // A simulation may trap on overflow, or flush denormals.
    limit_spinning_in_team();
    for (;;) next()();
  }

  std::packaged_task<void()> next() {
    std::unique_lock lock(mutex_);
    arrived_.wait(lock, [&] { return !waiting_.empty(); });
    std::packaged_task<void()> task = std::move(waiting_.front());
    waiting_.pop_front();
    return task;
  }

  pid_t process_ = getpid();
  std::mutex mutex_;
  std::condition_variable arrived_;
  std::deque<std::packaged_task<void()>> waiting_;
};

}  // namespace

void run_on_worker(const std::function<void()>& work) {
  if (is_embedded()) throw Error("a log callback or a plugin cannot call a graft_session function");
  static auto* const worker = new Worker;  // It serves until the process ends.
  worker->run(work);
}

}  // namespace graft::core
