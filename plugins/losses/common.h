// What the losses of this library share.
#pragma once

#include <graft/graft.hpp>

namespace losses {

/// A field of the slot in float32, since means over 16-bit numbers lose too much.
inline graft::Tensor field(const graft::Slot& slot, const char* name) {
  return slot[name].to(graft::DType::f32);
}

/// The `reduction` that makes ATen's losses return every element.
constexpr int64_t no_reduction = 0;

/// a / b, for sums that are 0 together; that gives 0.
inline graft::Tensor ratio(const graft::Tensor& a, const graft::Tensor& b) {
  return a / b.masked_fill(b == 0, 1);
}

/// The slot's weights in the shape of `like`, or an undefined tensor if it has none.
inline graft::Tensor weights_of(const graft::Slot& slot, const graft::Tensor& like) {
  return slot.has("weights") ? field(slot, "weights").expand_as(like) : graft::Tensor();
}

/// Σ w·v / Σ w, for weights of the values' shape; the plain mean for undefined ones.
inline graft::Tensor weighted_mean(const graft::Tensor& values, const graft::Tensor& weights) {
  return weights.defined() ? ratio((values * weights).sum(), weights.sum()) : values.mean();
}

}  // namespace losses
