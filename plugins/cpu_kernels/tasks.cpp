#include "tasks.h"

#include <sys/mman.h>

#include <atomic>
#include <cstdlib>
#include <cstring>

#include "host.h"
#include "payoff.h"

namespace cpu_kernels {
namespace {

/// While one lives, this thread works on tasks, which must be cut alike on whichever thread they run.
class InTasks {
 public:
  InTasks() { ++depth; }
  InTasks(const InTasks&) = delete;
  InTasks& operator=(const InTasks&) = delete;
  ~InTasks() { --depth; }

  static inline thread_local int depth = 0;
};

}  // namespace

Index thread_count() { return InTasks::depth > 0 ? 1 : kernel_host().threads(); }

Index threads_for(Index work) { return std::clamp<Index>(work >> 17, 1, thread_count()); }

void run_tasks(Index count, const std::function<void(Index)>& body) {
  if (count == 1) {
    body(0);
    return;
  }
  using Clock = Payoff::Clock;
  thread_local Payoff payoff;
  const Index threads = std::min(count, thread_count());
  Index first = 0;
  for (const auto start = Clock::now();
       first < count && (threads == 1 || !payoff.favours_sharing(start, Clock::now())); ++first) {
    const InTasks in_tasks;
    body(first);
  }
  if (first == count) return;

  std::atomic<Index> next = first;
  std::atomic<Clock::rep> work = 0;
  Clock::duration own{};
  const auto start = Clock::now();
  graft::parallel_for(threads, 1, [&](Index begin, Index /*end*/) {
    const auto arrival = Clock::now();
    for (Index task = next++; task < count; task = next++) body(task);
    const Clock::duration busy = Clock::now() - arrival;
    work += busy.count();
    if (begin == 0) own = busy;
  });
  // A thread that has taken much longer than this one was not running all the while.
  if (payoff.record(start, Clock::now(), std::min(Clock::duration(work), threads * own))) {
    const Section mark("cpu_kernels::pause_sharing");
  }
}

void run_tasks_for(Index work, Index count, const std::function<void(Index)>& body) {
  if (threads_for(work) > 1) {
    run_tasks(count, body);
  } else {
    for (Index task = 0; task < count; ++task) body(task);
  }
}

void run_ranges(Index count, Index work_each, const std::function<void(Range)>& body) {
  // Long work comes in more pieces, so that no thread waits long for one that is held up.
  const Index work = count * work_each;
  const Index threads = threads_for(work);
  const Split split({0, count}, threads * std::clamp<Index>(work / threads >> 20, 1, 8));
  run_tasks(split.count(), [&](Index part) { body(split[part]); });
}

void Partials::add_up() const {
  run_ranges(size_, 8 * (shares_ - 1), [&](Range part) {
    for (Index share = 1; share < shares_; ++share)
      add_to(total_ + part.begin, (*this)[share] + part.begin, part.size());
  });
}

void Scratch::Free::operator()(float* memory) const { std::free(memory); }

float* Scratch::reserve(Index count) {
  const auto needed = static_cast<Index>(count * sizeof(float));
  if (needed <= bytes_) return memory_.get();
  // Small pages fall unevenly into the sets of the second-level cache, so large blocks get huge ones.
  constexpr Index huge_page = 2 << 20;
  const Index unit = needed > huge_page / 8 ? huge_page : 64;
  const Index bytes = round_up(needed, unit);
  auto* memory = static_cast<float*>(std::aligned_alloc(unit, bytes));
  if (memory == nullptr) throw std::bad_alloc();
  if (unit == huge_page) madvise(memory, bytes, MADV_HUGEPAGE);
  std::memset(memory, 0, bytes);
  memory_.reset(memory);
  bytes_ = bytes;
  return memory;
}

}  // namespace cpu_kernels
