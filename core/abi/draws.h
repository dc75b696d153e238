// A plugin's named random tensors, which have the same values on every device.
#pragma once

#include "abi/call.h"

namespace graft::core {

Tensor make_draw(const Call& call, const graft_draw& draw);

/// Row i is what Random::fill_normal() or fill_uniform() makes of the key whose bits are `keys[i]`, but it is
/// computed by operators, where the keys are.
Tensor expand_keys(const Tensor& keys, int64_t length, uint32_t distribution);

}  // namespace graft::core
