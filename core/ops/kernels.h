// Puts a plugin's kernels in the place of LibTorch's own, on the CPU.
#pragma once

#include <graft/abi/kernel.h>

#include <string>
#include <vector>

namespace graft::core {

/// Offers the calls of these operators to their replacements first, in the whole process and until the next
/// call. No operator may be running meanwhile.
void use_replacements(const std::vector<graft_replacement>& replacements);

/// Whether the operator of this full name has a replacement now.
bool is_replaced(const std::string& op);

}  // namespace graft::core
