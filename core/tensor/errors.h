// Readable messages for exceptions, LibTorch's included.
#pragma once

#include "base/error.h"

namespace graft::core {

/// How describe() ends for a lack of memory.
inline constexpr std::string_view out_of_memory_advice = "; lower train.micro_batch_size";

/// A short account of an exception: for LibTorch's, without the stack unless --verbose is on.
std::string describe(const std::exception& error);

}  // namespace graft::core
