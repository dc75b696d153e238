#include "optim/loss_scale.h"

#include <algorithm>

namespace graft::core {

void LossScale::update(bool skipped) {
  // Bounded, so that a streak of NaN losses, or of zero gradients, cannot drive it to 0 or infinity.
  constexpr double least = 1;
  constexpr double most = 0x1p32;
  if (growth_interval_ == 0) return;
  good_updates_ = skipped ? 0 : good_updates_ + 1;
  if (skipped) {
    scale_ = std::max(least, scale_ / 2);
  } else if (good_updates_ >= growth_interval_) {
    scale_ = std::min(most, scale_ * 2);
    good_updates_ = 0;
  }
}

}  // namespace graft::core
