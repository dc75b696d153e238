// LibTorch's tensor in the host, and its conversions to and from Array.
#pragma once

#include <ATen/core/Tensor.h>
#include <graft/graft.h>

#include "tensor/array.h"

namespace graft::core {

using at::Tensor;
using NamedTensors = std::map<std::string, Tensor>;

/// In the order of the GRAFT_FORMAT_* codes.
inline constexpr std::array memory_formats{at::MemoryFormat::Contiguous, at::MemoryFormat::Preserve,
                                           at::MemoryFormat::ChannelsLast, at::MemoryFormat::ChannelsLast3d};

/// From a GRAFT_DTYPE_*.
at::ScalarType scalar_type(int64_t code);
/// To a GRAFT_DTYPE_*, or 0 if there is none.
uint32_t dtype_code(at::ScalarType type);

/// Whether safetensors has its type.
inline bool fits_a_checkpoint(const Tensor& tensor) {
  const uint32_t code = dtype_code(tensor.scalar_type());
  return code != 0 && code != GRAFT_DTYPE_C128;
}

/// Shares the array's memory.
Tensor to_tensor(const Array& array);
/// Shares the tensor's memory if it is contiguous and in main memory.
Array to_array(const Tensor& tensor);

/// Tensors that share the arrays' memory.
NamedTensors to_tensors(const Arrays& arrays);

/// Copies `values` into `tensor`, converting the type. Another shape is an InputError about `name`.
void assign(const Tensor& tensor, const Array& values, const std::string& name);

/// "float32[2, 3]", for messages.
std::string summary(const Tensor& tensor);

}  // namespace graft::core
