// Element types that files hold and DType lacks. Each is widened to a DType as it is read.
#pragma once

#include <string_view>

#include "tensor/array.h"

namespace graft::core {

struct ForeignType {
  std::string_view torch_name;  ///< Such as "uint16".
  std::string_view safetensors_name;
  std::string_view npy_name;
  DType bits;  ///< A type of the same width, which carries the elements until they are widened.
  DType wide;
  /// From `bits` to `wide`. No value changes, but for a uint64 past 2^63, which wraps as in PyTorch.
  Array (*widen)(const Array& array);
};

/// The type that has `name` in the column `names`, or null.
const ForeignType* find_foreign_type(std::string_view ForeignType::* names, std::string_view name);

}  // namespace graft::core
