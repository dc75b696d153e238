// This file reaches CUDA only through LibTorch's device-neutral interfaces, so every build has it.
#include "runtime/device.h"

#include <ATen/Context.h>
#include <c10/core/AutogradState.h>
#include <c10/core/impl/VirtualGuardImpl.h>
#include <malloc.h>

#include <fstream>

#include "base/error.h"
#include "base/log.h"
#include "base/system.h"
#include "config/length.h"
#include "runtime/global_settings.h"
#include "runtime/gpu.h"
#include "runtime/idle_threads.h"
#include "runtime/modes.h"

namespace graft::core {
namespace {

at::Device choose_device(const std::string& wanted, const Placement& placement) {
  if (wanted == "cpu") return at::kCPU;
  const int gpus = gpu_count();
  if (gpus == 0) {
    const bool has_gpu = driver_gpu_count() > 0;
    if (wanted == "auto" && !has_gpu) return at::kCPU;
    std::string cause = "this graft was built without CUDA; build it with GRAFT_CUDA=1 ./run build";
    if (at::detail::getCUDAHooks().isBuilt()) {
      cause = has_gpu ? "this graft's CUDA is too new for the driver; build it with GRAFT_CUDA=12 ./run build"
                      : "no CUDA device was found; check the driver and CUDA_VISIBLE_DEVICES";
    }
    throw InputError(has_gpu ? "this machine has a GPU" : "train.device is " + wanted, ", but ", cause,
                     ", or set train.device=cpu");
  }
  if (gpus < placement.local_size && !environment("SLURM_GPUS_PER_TASK").empty()) {
    throw InputError(
        "SLURM's --gpus-per-task hides the other ranks' GPUs, which NCCL must see; use --gpus-per-node=",
        placement.local_size, " instead");
  }
  // A scheduler, or a script between mpirun and graft, may show each rank only its own GPU.
  const bool restricted = placement.may_be_bound && !environment("CUDA_VISIBLE_DEVICES").empty();
  const bool shown_one = gpus == 1 && (restricted || !environment("SLURM_LOCALID").empty());
  int index = shown_one ? 0 : placement.local_rank;
  if (wanted.starts_with("cuda:")) index += std::stoi(wanted.substr(5));
  if (index >= gpus) {
    throw InputError("rank ", placement.rank, " needs cuda:", index, ", but this machine shows ", gpus,
                     " GPUs");
  }
  return {at::kCUDA, static_cast<c10::DeviceIndex>(index)};
}

bool cpu_is_fast_at(const std::string& precision) {
  const std::vector<std::string> helpful =
      split(precision == "bf16" ? "avx512_bf16 amx_bf16 bf16" : "avx512_fp16 amx_fp16 asimdhp", ' ');
  std::ifstream words("/proc/cpuinfo");
  for (std::string word; words >> word;) {
    if (std::ranges::count(helpful, word) > 0) return true;
  }
  return false;
}

}  // namespace

void tune_process() {
#ifdef __GLIBC__
  // glibc would hand every batch and every library's workspace back to the system, and the next step
  // would fault it in again.
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 1 << 30);
#endif
  limit_spinning_in_process();
}

Hardware set_up_device(const DeviceSettings& settings, const Placement& placement) {
  const at::Device device = choose_device(settings.device, placement);
  set_run_device(device);
  if (device.is_cpu()) use_caching_allocator();

  const int64_t cores = placement.cores;
  const int64_t previous_threads = placement.previous_threads;
  const int64_t for_loading = device.is_cpu() ? cores / 8 : std::min<int64_t>(cores - 1, 16);
  Hardware hardware{device.str(), cores - for_loading, std::max<int64_t>(for_loading, 1)};
  if (const auto asked = parse_number(environment("OMP_NUM_THREADS")); asked && *asked >= 1 && *asked <= 4096)
    hardware.threads = std::llround(*asked);
  if (settings.threads > 0) {
    hardware.threads = settings.threads;
  } else if (previous_threads > 0 && previous_threads <= std::max(cores, hardware.threads)) {
    hardware.threads = previous_threads;
  }
  if (previous_threads > 0 && previous_threads != hardware.threads && device.is_cpu()) {
    log::warn("the run had ", previous_threads, " threads and now has ", hardware.threads,
              ", so the last bits will differ from an unbroken run's.");
  }
  set_compute_threads(static_cast<int>(hardware.threads));

  const bool deterministic = settings.deterministic.value_or(device.is_cpu());
  at::Context& context = at::globalContext();
  // If it may only warn, CUDA's attention keeps an algorithm that does not repeat.
  context.setDeterministicAlgorithms(deterministic, /*warn_only=*/device.is_cpu());
  // Each thread numbers its autograd nodes by itself, and the numbers order the sums of a backward pass. With
  // autograd's own thread for the GPU, second derivatives would depend on how long the process has run.
  c10::AutogradState::get_tls_state().set_multithreading_enabled(false);
  context.setDeterministicFillUninitializedMemory(false);
  if (device.is_cuda()) {
    if (deterministic) setenv("CUBLAS_WORKSPACE_CONFIG", ":4096:8", /*overwrite=*/0);
    context.lazyInitDevice(at::kCUDA);
    c10::impl::VirtualGuardImpl(at::kCUDA).setDevice(device);
    context.setBenchmarkCuDNN(settings.cudnn_benchmark && !deterministic);
    context.setDeterministicCuDNN(deterministic);
    context.setAllowTF32CuBLAS(settings.tf32.value_or(false));
    context.setAllowTF32CuDNN(settings.tf32.value_or(true));
  } else if (settings.precision != "fp32" && !cpu_is_fast_at(settings.precision)) {
    log::warn("this processor has no fast path for ", settings.precision,
              ", so it will be slower than train.precision=fp32.");
  }
  return hardware;
}

at::ScalarType forward_type(const std::string& precision) {
  if (precision == "fp32") return at::kFloat;
  return precision == "bf16" ? at::kBFloat16 : at::kHalf;
}

void seed_generator(Key key) { at::manual_seed(key.bits()); }

}  // namespace graft::core
