// The adaptive adversarial weight of Esser et al. (arXiv:2012.09841, equation 7).
#pragma once

#include "common.h"

namespace vqgan {

/// The weighted sum of the terms, where each that is `adaptive` is also multiplied by
///   λ = min(‖∇ the weighted terms on the slot "reconstruction"‖ / (‖∇ itself‖ + 1e-4), 1e4).
/// The gradients are by `last_layer`, the weight from which the decoder makes `reconstruction`.
Tensor adaptive_sum(const Context& context, const std::vector<graft::Term>& terms,
                    const Tensor& reconstruction, const Tensor& last_layer);

}  // namespace vqgan
