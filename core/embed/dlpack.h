// Views between DLPack's tensors and LibTorch's. Neither copies, and neither owns.
#pragma once

#include <dlpack/dlpack.h>

#include "tensor/tensor.h"

namespace graft::core {

/// Only negative strides make a copy. A malformed tensor is an InputError about `name`.
Tensor from_dlpack(const DLTensor& given, const std::string& name);

/// It lasts as long as the tensor.
DLTensor to_dlpack(const Tensor& tensor);

}  // namespace graft::core
