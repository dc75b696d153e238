// All that a replay needs of CUDA's own interface. Only a CUDA build has this file.
#include <ATen/cuda/CUDAGraph.h>
#include <c10/core/StreamGuard.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAFunctions.h>

#include "ops/replay.h"

namespace graft::core {
namespace {

using Graph = std::shared_ptr<at::cuda::CUDAGraph>;

class CudaCapture {
 public:
  Launch operator()(const Launch& kernels) {
    // Graphs have a memory pool of their own, so what eager steps have cached is given back first.
    c10::cuda::device_synchronize();
    c10::cuda::CUDACachingAllocator::emptyCache();
    const Graph graph = std::make_shared<at::cuda::CUDAGraph>();
    const c10::StreamGuard not_the_default(stream_);
    // In the global mode, a loader's thread could not allocate pinned memory meanwhile.
    graph->capture_begin(pool_, cudaStreamCaptureModeThreadLocal);
    try {
      kernels();
    } catch (const std::exception&) {
      graph->capture_end();
      throw;
    }
    graph->capture_end();
    if (!first_) first_ = graph;
    return [graph] { graph->replay(); };
  }

 private:
  c10::cuda::CUDAStream stream_ = c10::cuda::getStreamFromPool();
  at::cuda::MempoolId_t pool_ = at::cuda::graph_pool_handle();
  Graph first_;  ///< A pool cannot be used again once all its graphs are gone.
};

}  // namespace

Capture cuda_capture() { return CudaCapture(); }

void without_waits(const std::function<void()>& work) {
  struct Forbidding {
    Forbidding() { c10::cuda::warning_state().set_sync_debug_mode(c10::cuda::SyncDebugMode::L_ERROR); }
    ~Forbidding() { c10::cuda::warning_state().set_sync_debug_mode(c10::cuda::SyncDebugMode::L_DISABLED); }
  };
  const Forbidding forbidding;
  work();
}

}  // namespace graft::core
