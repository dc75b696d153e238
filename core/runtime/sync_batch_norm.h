// train.sync_batch_norm. It works at LibTorch's dispatcher, and so also for native plugins.
#pragma once

#include <c10/core/impl/LocalDispatchKeySet.h>

#include "base/scoped_value.h"
#include "tensor/tensor.h"

namespace graft::core {

/// The sum of a tensor over the ranks, as a new one through which gradients flow back to each.
using SumOverRanks = std::function<Tensor(const Tensor&)>;

/// While one lives, this thread's batch normalisations take their statistics over all ranks.
class BatchNormSync {
 public:
  /// With an empty function, they stay each rank's own.
  explicit BatchNormSync(SumOverRanks sum);

  /// That of the newest scope; empty if there is none.
  static const SumOverRanks& current();

 private:
  ScopedValue<SumOverRanks> current_;
  c10::impl::IncludeDispatchKeyGuard intercepting_;
};

}  // namespace graft::core
