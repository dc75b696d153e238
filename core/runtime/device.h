// Sets this process up to compute: device, memory, threads and determinism.
#pragma once

#include "base/random.h"
#include "tensor/tensor.h"

namespace graft::core {

/// The config's train.* keys of the same names.
struct DeviceSettings {
  std::string device;
  std::string precision;
  int64_t threads = 0;
  std::optional<bool> deterministic;
  bool cudnn_benchmark = false;
  std::optional<bool> tf32;
};

/// This process's part of the machine.
struct Placement {
  int rank = 0;
  int local_rank = 0;
  int local_size = 1;
  bool may_be_bound = false;  ///< The launcher may show each rank only its own GPU.
  int64_t cores = 1;
  /// Results depend on the number of threads, so a resume asks for its checkpoint's. 0 asks for none.
  int64_t previous_threads = 0;
};

struct Hardware {
  std::string device;   ///< "cpu" or "cuda:0".
  int64_t threads = 1;  ///< For computing.
  int64_t workers = 1;  ///< For loading data.
};

Hardware set_up_device(const DeviceSettings& settings, const Placement& placement);

/// The type of the forward pass for "fp32", "bf16" or "fp16".
at::ScalarType forward_type(const std::string& precision);

/// Seeds LibTorch's own generators.
void seed_generator(Key key);

/// Makes LibTorch keep the memory of this session's large tensors for the next ones, in huge pages where the
/// system grants them. A step then asks the system for nothing and faults no page in.
void use_caching_allocator();
/// Gives the system back what no tensor uses now.
void release_cached_memory();

/// For a process that is graft's own: sets how the heap shrinks, and how idle threads wait unless the
/// environment says so. OpenMP reads that once, at its first use.
void tune_process();

}  // namespace graft::core
