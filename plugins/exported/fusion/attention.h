// The patterns of attention.
#pragma once

#include "fusion/chain.h"

namespace exported {

/// Puts scaled_dot_product_attention in the place of dropout(softmax(scale · q · kᵀ + mask)) · v.
bool written_out_attention(Chain& chain);

/// Puts graft::attention in the place of that operator, and of the repeats of its keys and values.
bool attention(Chain& chain);

}  // namespace exported
