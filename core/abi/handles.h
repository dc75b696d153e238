// Tensors as handles for plugins. A handle is the tensor's own counted TensorImpl, so nothing is copied.
#pragma once

#include "tensor/tensor.h"

namespace graft::core {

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

}  // namespace graft::core
