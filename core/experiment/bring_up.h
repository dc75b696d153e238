// Makes an experiment ready to compute. Every command that runs a model goes through here.
#pragma once

#include "distributed/ranks.h"
#include "experiment/experiment.h"

namespace graft::core {

struct BringUpOptions {
  Ranks ranks;
  /// What to build the model for. By default that is data.train, or for inference the data that the
  /// checkpoint describes, which need not be at hand.
  Json data_description;
  bool with_losses = true;
  std::function<void()> before_build;  ///< Runs once the device is set up.
};

/// Sets up the device and the kernels, and builds the model and its losses with their initial values. The
/// caller then loads weights: see weights/load.h.
void bring_up(Experiment& experiment, const BringUpOptions& options = {});

}  // namespace graft::core
