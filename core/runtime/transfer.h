// Copies between main memory and the run's device that do not make the host wait.
#pragma once

#include <c10/core/Event.h>

#include "tensor/tensor.h"

namespace graft::core {

/// Gives pinned memory if the run is on a GPU, and is empty otherwise.
ArrayAllocator batch_allocator();

/// A batch on the run's device. A GPU copies it on a side stream, while earlier work still runs; the arrays
/// must last until it has. With `pixels`, the field "image" is made from those.
NamedTensors upload(const Arrays& fields, const std::optional<PackedPixels>& pixels = {});

/// `tensor` itself, if it is there already.
Tensor to_device(const Tensor& tensor, at::Device device);

/// Returns once the run's device has done all that this thread has queued.
void wait_for_device();
void copy_to_device(const Tensor& destination, const Tensor& source);

/// A tensor on its way to main memory.
class Download {
 public:
  explicit Download(const Tensor& tensor);
  /// Waits, unless the device has got that far.
  const Tensor& get() const;

 private:
  Tensor values_;
  std::optional<c10::Event> copied_;
};

}  // namespace graft::core
