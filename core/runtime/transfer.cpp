#include "runtime/transfer.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/empty.h>
#include <c10/core/StreamGuard.h>
#include <c10/core/impl/VirtualGuardImpl.h>

#include "base/session_local.h"
#include "runtime/modes.h"

namespace graft::core {
namespace {

/// LibTorch does not reuse such memory until the copies from and to it are done.
Tensor pinned(at::IntArrayRef shape, at::ScalarType type) {
  return at::empty(shape, at::TensorOptions(type).pinned_memory(true));
}

struct SideStream {
  c10::Stream stream = c10::impl::VirtualGuardImpl(run_device().type()).getStreamFromGlobalPool(run_device());
};

Tensor unpack(const Tensor& bytes, const Tensor& levels) {
  const Tensor planes = bytes.permute({0, 3, 1, 2}).to(at::kInt, false, false, at::MemoryFormat::Contiguous);
  planes.add_(at::arange(0, levels.numel(), levels.size(1), planes.options()).view({-1, 1, 1}));
  return levels.flatten().index_select(0, planes.flatten()).view(planes.sizes());
}

}  // namespace

ArrayAllocator batch_allocator() {
  if (run_device().is_cpu()) return {};
  return [](DType dtype, const Shape& shape) {
    const c10::DeviceGuard on_own_gpu(run_device());  // Or this thread would open a context on GPU 0.
    return to_array(pinned(shape, scalar_type(static_cast<int64_t>(dtype))));
  };
}

NamedTensors upload(const Arrays& fields, const std::optional<PackedPixels>& pixels) {
  NamedTensors tensors = to_tensors(fields);
  const at::Device device = run_device();
  if (device.is_cpu()) return tensors;
  if (pixels) tensors["image"] = to_tensor(pixels->bytes);

  const c10::impl::VirtualGuardImpl backend(device.type());
  const c10::Stream side = session_local<SideStream>().stream;
  const c10::Stream compute = backend.getStream(device);
  {
    const c10::StreamGuard on_side(side);
    for (auto& [name, tensor] : tensors) {
      tensor = tensor.to(device, tensor.scalar_type(), /*non_blocking=*/true);
      tensor.record_stream(compute);
    }
  }
  c10::Event copied(device.type());
  copied.record(side);
  copied.block(compute);
  if (pixels) tensors["image"] = unpack(tensors["image"], to_device(to_tensor(pixels->levels), device));
  return tensors;
}

void copy_to_device(const Tensor& destination, const Tensor& source) {
  const bool crosses = source.is_cpu() && !destination.is_cpu();
  destination.copy_(crosses ? pinned(source.sizes(), source.scalar_type()).copy_(source) : source,
                    /*non_blocking=*/true);
}

Tensor to_device(const Tensor& tensor, at::Device device) {
  if (tensor.device().type() == device.type()) return tensor;
  Tensor there = at::empty(tensor.sizes(), tensor.options().device(device));
  copy_to_device(there, tensor);
  return there;
}

void wait_for_device() {
  const at::Device device = run_device();
  if (device.is_cpu()) return;
  c10::Event done(device.type());
  done.record(c10::impl::VirtualGuardImpl(device.type()).getStream(device));
  done.synchronize();
}

Download::Download(const Tensor& tensor) {
  if (tensor.is_cpu()) {
    values_ = tensor.clone();
    return;
  }
  values_ = pinned(tensor.sizes(), tensor.scalar_type()).copy_(tensor, /*non_blocking=*/true);
  const at::Device device = tensor.device();
  copied_.emplace(device.type()).record(c10::impl::VirtualGuardImpl(device.type()).getStream(device));
}

const Tensor& Download::get() const {
  if (copied_ && !copied_->query()) copied_->synchronize();
  return values_;
}

}  // namespace graft::core
