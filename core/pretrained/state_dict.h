// A file's tensors under the names that the bare model would give them.
#pragma once

#include "weights/weights.h"

namespace graft::core {

struct StateDict {
  Arrays tensors;  ///< The model's.
  Arrays others;   ///< Those elsewhere in the file, under their whole paths: other networks, an optimizer.
  bool averaged = false;
};

/// Takes out of the names what PyTorch's wrappers have put in, at any depth, and gives parametrised weights
/// their older names. With `averaged`, a moving average in the file replaces the tensors that it is of;
/// without, it is dropped. `own_names` are the model's, whose words are never taken for a wrapper's.
StateDict plain_state_dict(const Weights& weights, const std::vector<std::string>& own_names, bool averaged,
                           const fs::path& path);

}  // namespace graft::core
