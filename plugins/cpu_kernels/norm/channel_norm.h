// BatchNorm and GroupNorm on tensors that have their channels inside. Either gives each channel a mean and a
// deviation, for all samples or for each. The backward pass computes the activation's input again, so only
// the norm's own input is kept.
#pragma once

#include "norm/normalised.h"

namespace cpu_kernels {

bool suits_channels_inside(const NormCall& call);

/// The results of a fused operator's forward pass. Without `own_statistics`, it takes the running ones.
Results normalise_channels(const NormCall& call, double eps, const RunningStatistics& running,
                           bool own_statistics);

/// Those of its backward pass.
Results differentiate_channels(const NormCall& call, const Backward& back, bool own_statistics);

}  // namespace cpu_kernels
