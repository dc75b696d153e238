// What the loader hands to the training loop.
#pragma once

#include "tensor/array.h"

namespace graft::core {

struct BadSample {
  int64_t index;
  std::string reason;  ///< It names the file.
};

struct Batch {
  Arrays fields;
  int64_t size = 0;
  /// The place of its first sample: in the global batch, or in the validation set.
  int64_t first = 0;
  std::vector<BadSample> bad;
};

}  // namespace graft::core
