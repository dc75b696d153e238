// Layer-wise decay of the learning rate, as in BEiT's and MAE's fine-tuning.
#pragma once

#include "model/weights.h"

namespace exported {

/// Sets each weight's rate scale to `decay` to the power of the number of layers after its own. A layer is a
/// numbered block, such as "blocks.3"; what runs before the first is one more, and so is what follows the
/// last.
void decay_by_layer(const Graph& graph, double decay, Weights& weights);

}  // namespace exported
