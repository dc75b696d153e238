// What comes with weights, put into a config. Tensors do not show how many heads a model has, which class a
// row is for, or how pictures were scaled.
#pragma once

#include "experiment/loaded_config.h"

namespace graft::core {

/// Adds the description of the weights, and the model's options that it settles and the config leaves open.
/// One that the config contradicts is an InputError. The weights are `weights_path`, or if that is empty the
/// checkpoint, or else those of `init`.
LoadedConfig with_imported_options(LoadedConfig loaded);

}  // namespace graft::core
