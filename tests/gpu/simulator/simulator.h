// Two CUDA devices that are simulated on the CPU, to be loaded with LD_PRELOAD under a LibTorch without CUDA.
//
// Device memory is main memory behind an address that faults. Each operator on it is checked against CUDA's
// rules, counted, and run by its CPU kernel. docs/gpu.md says what this shows and what it cannot.
#pragma once

#include <ATen/core/Tensor.h>

namespace simulator {

using at::Tensor;
using c10::Device;

// counts.cpp

struct Counts {
  int64_t launches = 0;
  int64_t uploads = 0;
  int64_t upload_bytes = 0;
  int64_t downloads = 0;
  int64_t download_bytes = 0;
  int64_t waits = 0;

  void add(const Counts& more);
};

void count(const std::string& name, const Counts& more);
int64_t waits_so_far();

// device.cpp

/// With the current index, if it has none.
Device numbered(Device device);

// memory.cpp

c10::Allocator* device_allocator();
c10::Allocator* pinned_allocator();
bool is_pinned(const void* data);

/// A storage on the device owns a twin in main memory, which holds the bytes.
c10::DataPtr device_pointer(const c10::Storage& twin, Device device);
const c10::Storage& twin_of(const Tensor& tensor);
/// A tensor on `storage` with the type and geometry of `model`.
Tensor alias(const Tensor& model, c10::Storage storage);
Tensor on_host(const Tensor& tensor);

}  // namespace simulator
