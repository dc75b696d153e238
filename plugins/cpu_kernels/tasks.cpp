#include "tasks.h"

#include <graft/abi/kernel.h>

#include <atomic>
#include <memory>

namespace cpu_kernels {

Index thread_count() {
  static const auto* const extension =
      static_cast<const graft_kernel_host*>(graft::host().extension(GRAFT_KERNEL_EXTENSION));
  return extension->threads();
}

Index threads_for(Index work) { return std::clamp<Index>(work >> 17, 1, thread_count()); }

void run_tasks(Index count, const std::function<void(Index)>& body) {
  std::atomic<Index> next = 0;
  graft::parallel_for(std::min(count, thread_count()), 1, [&](Index /*begin*/, Index /*end*/) {
    for (Index task = next++; task < count; task = next++) body(task);
  });
}

void run_ranges(Index count, Index work_each, const std::function<void(Range)>& body) {
  const Split split({0, count}, threads_for(count * work_each));
  run_tasks(split.count(), [&](Index part) { body(split[part]); });
}

float* Scratch::reserve(Index count) {
  const auto needed = static_cast<size_t>(count + line);
  if (memory_.size() < needed) memory_ = std::vector<float>(needed);
  void* start = memory_.data();
  size_t room = needed * sizeof(float);
  return static_cast<float*>(std::align(line * sizeof(float), sizeof(float), start, room));
}

}  // namespace cpu_kernels
