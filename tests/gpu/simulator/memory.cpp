// Device memory, which SIMULATED_CUDA_MEMORY limits to so many bytes, and pinned memory.
#include <c10/core/CPUAllocator.h>
#include <c10/core/CachingDeviceAllocator.h>
#include <c10/core/impl/alloc_cpu.h>

#include <mutex>
#include <set>

#include "simulator.h"

namespace simulator {
namespace {

/// No process has memory where this bit is set, so host code that touches device data ends by SIGSEGV.
constexpr uintptr_t faulting_bit = uintptr_t{1} << 55;

std::atomic<int64_t> bytes_in_use = 0;
std::atomic<int64_t> peak_bytes = 0;

struct Block {
  explicit Block(c10::Storage storage)
      : twin(std::move(storage)), bytes(static_cast<int64_t>(twin.nbytes())) {
    static const char* const limit = std::getenv("SIMULATED_CUDA_MEMORY");
    TORCH_CHECK_WITH(OutOfMemoryError, limit == nullptr || bytes_in_use + bytes <= std::stoll(limit),
                     "CUDA out of memory. Tried to allocate ", bytes, " bytes. GPU 0 has no more.");
    peak_bytes = std::max<int64_t>(peak_bytes, bytes_in_use += bytes);
  }
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;
  ~Block() { bytes_in_use -= bytes; }

  c10::Storage twin;
  int64_t bytes;
};

struct DeviceMemory final : c10::DeviceAllocator {
  c10::DataPtr allocate(size_t bytes) override {
    const c10::Storage twin({}, static_cast<int64_t>(bytes), c10::GetDefaultCPUAllocator(),
                            /*resizable=*/true);
    return device_pointer(twin, numbered(at::kCUDA));
  }
  void copy_data(void* /*to*/, const void* /*from*/, size_t /*bytes*/) const override {
    TORCH_CHECK(false, "not simulated");
  }

  c10::CachingDeviceAllocator::DeviceStats getDeviceStats(c10::DeviceIndex /*device*/) override {
    c10::CachingDeviceAllocator::DeviceStats stats;
    stats.reserved_bytes[0].peak = peak_bytes;
    return stats;
  }
  bool initialized() override { return true; }
  void emptyCache(c10::MempoolId_t /*pool*/) override {}
  void recordStream(const c10::DataPtr& /*data*/, c10::Stream /*stream*/) override {}
  void resetAccumulatedStats(c10::DeviceIndex /*device*/) override {}
  void resetPeakStats(c10::DeviceIndex /*device*/) override {}
};

struct PinnedMemory final : c10::Allocator {
  c10::DataPtr allocate(size_t bytes) override {
    void* data = c10::alloc_cpu(bytes);
    const std::scoped_lock lock(mutex);
    blocks.insert(data);
    return {data, data, release, at::kCPU};
  }
  void copy_data(void* to, const void* from, size_t bytes) const override { std::memcpy(to, from, bytes); }

  static void release(void* data) {
    const std::scoped_lock lock(mutex);
    blocks.erase(data);
    c10::free_cpu(data);
  }

  static inline std::mutex& mutex = *new std::mutex;
  static inline std::set<const void*>& blocks = *new std::set<const void*>;
};

const c10::AllocatorRegisterer<at::kCUDA> allocator_registered(device_allocator());

}  // namespace

c10::Allocator* device_allocator() {
  static c10::Allocator* const lasting = new DeviceMemory;
  return lasting;
}

c10::Allocator* pinned_allocator() {
  static c10::Allocator* const lasting = new PinnedMemory;
  return lasting;
}

bool is_pinned(const void* data) {
  const std::scoped_lock lock(PinnedMemory::mutex);
  return PinnedMemory::blocks.contains(data);
}

c10::DataPtr device_pointer(const c10::Storage& twin, Device device) {
  const auto address = reinterpret_cast<uintptr_t>(twin.data());
  return {std::bit_cast<void*>(
              address == 0 ? 0 : address | faulting_bit),  // NOLINT(bugprone-bitwise-pointer-cast)
          new Block(twin), [](void* block) { delete static_cast<Block*>(block); }, device};
}

const c10::Storage& twin_of(const Tensor& tensor) {
  return static_cast<Block*>(tensor.storage().data_ptr().get_context())->twin;
}

Tensor alias(const Tensor& model, c10::Storage storage) {
  const c10::DispatchKeySet keys(storage.device().is_cpu() ? c10::DispatchKey::CPU : c10::DispatchKey::CUDA);
  Tensor tensor = at::detail::make_tensor<c10::TensorImpl>(std::move(storage), keys, model.dtype());
  tensor.unsafeGetTensorImpl()->set_sizes_and_strides(model.sizes(), model.strides(), model.storage_offset());
  tensor._set_conj(model.is_conj());
  tensor._set_neg(model.is_neg());
  return tensor;
}

Tensor on_host(const Tensor& tensor) { return tensor.is_cuda() ? alias(tensor, twin_of(tensor)) : tensor; }

}  // namespace simulator
