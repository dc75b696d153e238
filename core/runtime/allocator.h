// Main memory for tensors.
#pragma once

namespace graft::core {

/// Makes LibTorch keep the memory of large tensors for the next ones, in huge pages where the system
/// grants them. A step then asks the system for nothing and faults no page in.
void use_caching_allocator();

}  // namespace graft::core
