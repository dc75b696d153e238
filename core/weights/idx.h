// The IDX format of MNIST.
#pragma once

#include "base/text.h"
#include "tensor/array.h"

namespace graft::core {

/// Reads an IDX file, gzipped or not, into the machine's byte order.
Array read_idx(const fs::path& path);

}  // namespace graft::core
