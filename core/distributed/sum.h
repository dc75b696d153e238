// The all-reduce of a forward pass, which has a derivative.
#pragma once

#include "distributed/group.h"

namespace graft::core {

/// The sum over the ranks, as a new tensor. Its backward pass sums the gradients over them in turn.
Tensor differentiable_sum(const Group& group, const Tensor& tensor);

}  // namespace graft::core
