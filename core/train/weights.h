// Putting stored weights into a model.
#pragma once

#include "io/weights.h"
#include "train/experiment.h"

namespace graft::core {

/// How strictly a file must fit. A tensor of another shape is always an error, and so is a file
/// from which nothing is loaded.
struct WeightPolicy {
  std::string network;            ///< Load only this one; "" means all that the file has.
  std::vector<std::string> skip;  ///< Patterns of tensors to leave as they are.
  bool complete = false;          ///< A missing tensor is an error, not a warning.
};

/// From a weights file, a checkpoint or a run.
Weights open_weights(const fs::path& path);

/// Finds each network in the file, under whatever prefix wrappers and savers have given it, and
/// reports what is missing or left over. `origin` is for messages.
void load_weights(const Experiment& experiment, const Weights& weights, const std::string& origin,
                  const WeightPolicy& policy = {});

/// Copies a checkpoint's tensors into the variables of the same names. If the model's do not fit,
/// nothing is copied, and the result says how they differ. A loss's state is taken where it fits.
std::string restore_variables(const Experiment& experiment, const Arrays& saved);

/// Gives a built model the weights that a command should use: those of `weights` if it is
/// not empty, else the checkpoint's (averaged by EMA where it has that, unless `plain`), else `init`.
void load_trained(Experiment& experiment, const Origin& origin, const fs::path& weights, bool plain = false);

/// Applies `init`.
void load_initial_weights(const Experiment& experiment);

}  // namespace graft::core
