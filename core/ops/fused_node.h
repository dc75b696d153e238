// Makes an operator of a chain of ATen's. If a kernel plugin takes its forward pass, the whole chain is one
// node of the autograd graph. abi/kernel.h has the plugin's side.
#pragma once

#include <ATen/core/stack.h>
#include <torch/library.h>

#include "tensor/tensor.h"

namespace graft::core {

/// All of a call's arguments, in the order of its schema.
using ChainArguments = c10::ArrayRef<c10::IValue>;

struct Chain {
  enum Trait : uint8_t {
    plain,
    adds_last,  ///< The last parameter with a gradient is only added to the result, so is not saved.
    has_batch_statistics,  ///< A kernel knows nothing of other ranks.
  };

  std::string name;
  std::string parameters;  ///< As in a schema.
  /// How many of the first parameters have a gradient. A list counts by its tensors.
  size_t gradients;
  /// Its definition, which runs wherever no kernel does.
  Tensor (*by_aten)(ChainArguments);
  Trait trait = plain;
  /// A second derivative runs the definition once more, or this in its place.
  Tensor (*again)(ChainArguments) = nullptr;
};

/// Defines graft::NAME, graft::_NAME_forward and graft::_NAME_backward.
void define_chain(torch::Library& library, const Chain& chain);

/// Undefined if it is None.
inline Tensor tensor_or_none(const c10::IValue& value) {
  return value.isNone() ? Tensor() : value.toTensor();
}

}  // namespace graft::core
