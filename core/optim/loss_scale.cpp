#include "optim/loss_scale.h"

#include <ATen/ops/full.h>

#include "runtime/modes.h"

namespace graft::core {

LossScale::LossScale(double initial, int64_t growth_interval)
    : scale_(at::full({}, initial, at::TensorOptions(at::kFloat).device(run_device()))),
      growth_interval_(growth_interval),
      good_updates_(scale_.new_zeros({}, at::kLong)) {}

void LossScale::update(const Tensor& skip) const {
  // Bounded, so that a streak of NaN losses, or of zero gradients, cannot drive it to 0 or infinity.
  constexpr double least = 1;
  constexpr double most = 0x1p32;
  const Tensor grows = good_updates_.add_(1).masked_fill_(skip.to(at::kBool), 0).ge(growth_interval_);
  good_updates_.masked_fill_(grows, 0);
  scale_.mul_(skip.mul(-0.5).add_(grows).add_(1)).clamp_(least, most);
}

void LossScale::restore(double scale, int64_t good_updates) const {
  scale_.fill_(scale);
  good_updates_.fill_(good_updates);
}

}  // namespace graft::core
