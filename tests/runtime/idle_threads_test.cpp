// How long idle threads spin.
#include "runtime/idle_threads.h"

#include <dlfcn.h>
#include <sched.h>

#include <thread>

#include "base/system.h"
#include "support/support.h"

namespace graft::core {
namespace {

TEST(IdleThreads, SpinBrieflyWhileTheirCoreIsShared) {
  const auto blocktime = reinterpret_cast<int (*)()>(dlsym(RTLD_DEFAULT, "kmp_get_blocktime"));
  if (blocktime == nullptr || !fs::exists("/proc/thread-self/schedstat") ||
      !(environment("OMP_WAIT_POLICY") + environment("KMP_BLOCKTIME")).empty())
    GTEST_SKIP() << "it needs LLVM's OpenMP with its defaults, and Linux's count of the time in a run queue";
  const auto becomes = [&](int wanted, std::chrono::milliseconds rest) {
    for (const Stopwatch watch; watch.seconds() < 60 && blocktime() != wanted; adapt_spinning())
      std::this_thread::sleep_for(rest);
    return blocktime() == wanted;
  };
  std::jthread([&] {
    cpu_set_t one{};
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
    limit_spinning_in_team();
    ASSERT_EQ(blocktime(), 1);
    {
      const std::jthread rival([](const std::stop_token& stop) {
        while (!stop.stop_requested()) {
        }
      });
      EXPECT_TRUE(becomes(0, std::chrono::milliseconds(0)));
    }
    EXPECT_TRUE(becomes(1, std::chrono::milliseconds(100)));
  }).join();
}

}  // namespace
}  // namespace graft::core
