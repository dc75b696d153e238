// The one transfer from the device to the host in each update, and the one wait.
#pragma once

#include "distributed/group.h"
#include "step/control_flags.h"

namespace graft::core {

/// This rank's values, before the all-reduce. The tensors are scalars on the device.
struct PendingReadings {
  std::vector<Tensor> must_be_finite;
  ControlFlags flags;
  std::vector<std::vector<float>> used_parameters;  ///< By network, from GradientReducer::finish().
  std::vector<Tensor> gradient_norms;               ///< By network.
  std::vector<Tensor> metrics;
};

/// PendingReadings copied to the host. The first three members are reduced over all ranks.
struct Readings {
  std::vector<bool> is_finite;
  ControlFlags flags;
  std::vector<std::vector<float>> used_parameters;
  std::vector<float> gradient_norms;
  std::vector<float> metrics;
};

Readings read_back(const PendingReadings& pending, const Group& group);

/// The flags alone, for a step without an update.
ControlFlags agree_on(const ControlFlags& own, const Group& group);

}  // namespace graft::core
