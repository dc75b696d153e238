// NumPy's .npy format.
#pragma once

#include "weights/safetensors.h"

namespace graft::core {

/// Where the array lies in the file, which is checked to hold all of it. Objects, records and texts
/// are InputErrors that say how to save the array instead.
StoredArray read_npy_header(const File& file);

}  // namespace graft::core
