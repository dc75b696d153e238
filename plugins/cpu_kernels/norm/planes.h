// BatchNorm in training, and GroupNorm, on contiguous tensors. Both work plane by plane, a plane being one
// channel of one sample, and finish one block of planes, which the cache mostly holds, before the next.
#pragma once

#include "norm/normalised.h"

namespace cpu_kernels {

/// They take no residual.
bool suits_planes(const NormCall& call);

/// How many means it has.
inline Index statistics_count(const NormCall& call) {
  return call.groups == 0 ? call.channels() : call.input.shape[0] * call.groups;
}

struct PlaneStatistics {
  float* means;
  float* inverse_deviations;
};

/// It fills `statistics`.
Tensor normalise_planes(const NormCall& call, double eps, PlaneStatistics statistics,
                        const RunningStatistics& running);

/// The gradients of the input, the weight and the bias, as far as the first three flags want them.
Results differentiate_planes(const NormCall& call, PlaneStatistics statistics, const Operand& gradient,
                             std::span<const Index> wanted);

}  // namespace cpu_kernels
