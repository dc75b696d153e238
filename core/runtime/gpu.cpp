#include "runtime/gpu.h"

#include <ATen/Context.h>
#include <c10/core/CachingDeviceAllocator.h>
#include <dlfcn.h>

#include "base/session_local.h"
#include "runtime/modes.h"

namespace graft::core {
namespace {

constexpr const char* cuda_driver = "libcuda.so.1";
constexpr const char* nvml = "libnvidia-ml.so.1";

/// Whether the library has the function, and that returned success.
template <class... Arguments>
bool call_driver(const char* library, const char* function, Arguments... arguments) {
  void* handle = dlopen(library, RTLD_LAZY);
  void* symbol = handle == nullptr ? nullptr : dlsym(handle, function);
  return symbol != nullptr && reinterpret_cast<int (*)(Arguments...)>(symbol)(arguments...) == 0;
}

/// NVML numbers the GPUs in its own way, so they are matched by their place on the bus.
void* nvml_handle(int index) {
  int device = 0;
  std::array<char, 32> place{};
  void* handle = nullptr;
  const bool found =
      call_driver(cuda_driver, "cuDeviceGet", &device, index) &&
      call_driver(cuda_driver, "cuDeviceGetPCIBusId", place.data(), int{place.size()}, device) &&
      call_driver(nvml, "nvmlInit_v2") &&
      call_driver(nvml, "nvmlDeviceGetHandleByPciBusId_v2", place.data(), &handle);
  return found ? handle : nullptr;
}

}  // namespace

int gpu_count() { return at::hasCUDA() ? at::detail::getCUDAHooks().deviceCount() : 0; }

int driver_gpu_count() {
  int count = 0;
  return call_driver(cuda_driver, "cuInit", 0U) && call_driver(cuda_driver, "cuDeviceGetCount", &count)
             ? count
             : 0;
}

Values gpu_metrics() {
  const at::Device device = run_device();
  if (device.is_cpu()) return {};
  Values values;
  if (auto* allocator = dynamic_cast<c10::DeviceAllocator*>(c10::GetAllocator(device.type()))) {
    const int64_t peak = allocator->getDeviceStats(device.index()).reserved_bytes[0].peak;
    values["perf/gpu_memory_mb"] = static_cast<double>(peak) / (1 << 20);
  }
  struct Monitored {
    void* handle = nvml_handle(run_device().index());
  };
  void* const handle = session_local<Monitored>().handle;
  std::array<unsigned, 2> percent{};  // Of the time, for kernels and for memory.
  if (handle != nullptr && call_driver(nvml, "nvmlDeviceGetUtilizationRates", handle, percent.data()))
    values["perf/gpu_utilization"] = percent[0] / 100.0;
  return values;
}

}  // namespace graft::core
