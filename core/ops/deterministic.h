// Backward passes that repeat bit for bit, for operators whose own on a GPU add their terms in any order.
#pragma once

namespace graft::core {

/// From now on they replace CUDA's: for resizing, adaptive pooling, and padding by reflection or replication.
void use_deterministic_backward();

}  // namespace graft::core
