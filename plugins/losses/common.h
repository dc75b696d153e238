// What the losses of this library share.
#pragma once

#include <graft/graft.hpp>

namespace losses {

/// A field of the slot in float32, since means over 16-bit numbers lose too much.
inline graft::Tensor field(const graft::Slot& slot, const char* name) {
  return slot[name].to(graft::DType::f32);
}

/// The mean of `values`, by the slot's weights if it has any: Σ w·v / Σ w. No weight at all gives 0.
inline graft::Tensor weighted_mean(const graft::Slot& slot, const graft::Tensor& values) {
  if (!slot.has("weights")) return values.mean();
  const graft::Tensor weights = field(slot, "weights").expand_as(values);
  const graft::Tensor total = weights.sum();
  return (values * weights).sum() / total.masked_fill(total == 0, 1);
}

}  // namespace losses
