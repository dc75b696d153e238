// Options that come with weights. Tensors do not show how many heads a model has, or its norms' epsilon.
#pragma once

#include "train/origin.h"

namespace graft::core {

/// Adds the model's options that the config leaves open and the description of the weights settles, and
/// warns of those on which the two differ. The weights are `weights`, or if that is empty those of `init`.
/// Their description is the `model` section of a run or checkpoint, or the config.json beside a file; the
/// model translates it in its method "import_options".
Origin with_imported_options(Origin origin, const fs::path& weights = {});

}  // namespace graft::core
