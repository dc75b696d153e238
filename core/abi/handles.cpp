#include "abi/handles.h"

#include <ATen/DLConvertor.h>

#include <atomic>

#include "abi/boundary.h"
#include "abi/host_table.h"
#include "runtime/operator_watch.h"
#include "runtime/pass.h"

namespace graft::core {
namespace {

using ImplPointer = c10::intrusive_ptr<at::TensorImpl, at::UndefinedTensorImpl>;

std::atomic<int64_t> handle_count = 0;

at::TensorImpl* impl_of(graft_tensor* handle) { return reinterpret_cast<at::TensorImpl*>(handle); }

graft_error* tensor_describe(graft_tensor* handle, graft_tensor_info* theirs) {
  return guarded([&] {
    at::TensorImpl& tensor = *impl_of(given(handle, "the tensor is undefined: its handle"));
    const graft_tensor_info ours{given(theirs, "info")->struct_size,
                                 dtype_code(tensor.dtype().toScalarType()),
                                 static_cast<uint32_t>(tensor.dim()),
                                 tensor.requires_grad() ? 1U : 0U,
                                 tensor.sizes().data(),
                                 tensor.strides().data(),
                                 tensor.is_cpu() && tensor.has_storage() && !tensor._is_zerotensor()
                                     ? tensor.mutable_data()
                                     : nullptr};
    std::memcpy(theirs, &ours, shared_size(theirs));
  });
}

graft_error* tensor_from_memory(uint32_t dtype, const int64_t* shape, size_t rank, const void* data,
                                graft_tensor** result) {
  return guarded([&] {
    if (rank > 0) given(shape, "the shape");
    const Tensor tensor = [&] {
      const Unwatched filled_by_the_host;
      return at::empty({shape, rank}, scalar_type(dtype));
    }();
    if (tensor.nbytes() > 0) std::memcpy(tensor.mutable_data_ptr(), given(data, "the data"), tensor.nbytes());
    *result = give(host_constant(tensor));
  });
}

}  // namespace

graft_tensor* lend(const Tensor& tensor) {
  return tensor.defined() ? reinterpret_cast<graft_tensor*>(tensor.unsafeGetTensorImpl()) : nullptr;
}

graft_tensor* give(Tensor tensor) {
  if (!tensor.defined()) return nullptr;
  handle_count.fetch_add(1, std::memory_order_relaxed);
  return reinterpret_cast<graft_tensor*>(tensor.unsafeReleaseTensorImpl());
}

Tensor borrow(graft_tensor* handle) {
  return handle == nullptr ? Tensor() : Tensor(ImplPointer::reclaim_copy(impl_of(handle)));
}

Tensor borrow(graft_tensor* handle, const char* what) { return borrow(given(handle, what)); }

std::vector<Tensor> borrow(graft_tensor* const* handles, size_t count) {
  std::vector<Tensor> tensors(count);
  for (size_t i = 0; i < count; ++i) tensors[i] = borrow(given(handles, "a list of tensors")[i]);
  return tensors;
}

Tensor take(graft_tensor* handle) {
  if (handle == nullptr) return {};
  handle_count.fetch_sub(1, std::memory_order_relaxed);
  return Tensor(ImplPointer::reclaim(impl_of(handle)));
}

int64_t live_handles() { return handle_count; }

void add_tensors(graft_host& host) {
  host.tensor_retain = [](graft_tensor* handle) { give(borrow(handle)); };
  host.tensor_release = [](graft_tensor* handle) { take(handle); };
  host.tensor_describe = tensor_describe;
  host.tensor_from_memory = tensor_from_memory;
  host.tensor_to_dlpack = [](graft_tensor* handle, DLManagedTensorVersioned** view) {
    return guarded([&] {
      forbid_replay("it hands a tensor to code of its own, in tensor_to_dlpack");
      *view = at::toDLPackVersioned(borrow(handle, "the tensor").detach());
    });
  };
}

}  // namespace graft::core
