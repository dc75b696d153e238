// Readable messages for exceptions, LibTorch's included.
#pragma once

#include "base/error.h"

namespace graft::core {

/// A short account of an exception: for LibTorch's, without the stack unless --verbose is on.
std::string describe(const std::exception& error);

}  // namespace graft::core
