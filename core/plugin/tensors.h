// Tensors as handles for plugins, and as arrays for the parts of the host without LibTorch.
// A handle is the tensor's own counted TensorImpl, so crossing the boundary copies nothing.
#pragma once

#include <ATen/core/Tensor.h>
#include <graft/graft.h>

#include "io/array.h"

namespace graft::core {

using at::Tensor;
using NamedTensors = std::map<std::string, Tensor>;

/// A handle that lasts as long as `tensor` does; NULL for an undefined one.
graft_tensor* lend(const Tensor& tensor);
/// A handle that the plugin must release.
graft_tensor* give(Tensor tensor);
/// The tensor behind a handle that the plugin keeps; undefined for NULL.
Tensor borrow(graft_tensor* handle);
/// The same, for an argument that must not be NULL.
Tensor borrow(graft_tensor* handle, const char* what);
std::vector<Tensor> borrow(graft_tensor* const* handles, size_t count);
/// The tensor behind a handle that the plugin hands over.
Tensor take(graft_tensor* handle);

/// From a GRAFT_DTYPE_*.
at::ScalarType scalar_type(int64_t code);
/// To a GRAFT_DTYPE_*, or 0 if there is none.
uint32_t dtype_code(at::ScalarType type);

/// Shares the array's memory.
Tensor to_tensor(const Array& array);
/// Shares the tensor's memory if it is contiguous and in main memory.
Array to_array(const Tensor& tensor);

/// Copies `values` into `tensor`, converting the type. Another shape is an InputError about `name`.
void assign(const Tensor& tensor, const Array& values, const std::string& name);

/// "float32[2, 3]", for messages.
std::string summary(const Tensor& tensor);

}  // namespace graft::core
