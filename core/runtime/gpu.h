// What this machine's GPUs are doing. NVIDIA's libraries are opened when they are needed, so that any build
// has this.
#pragma once

#include "base/means.h"

namespace graft::core {

/// The GPUs that LibTorch can use.
int gpu_count();
/// Those that the driver shows this process, also in a build without CUDA.
int driver_gpu_count();

/// "perf/gpu_memory_mb" and "perf/gpu_utilization" of the run's device, as far as they can be had.
Values gpu_metrics();

}  // namespace graft::core
