// Using one data set's source for other data.
#pragma once

#include "config/tree.h"

namespace graft::core {

/// The keys of a data set's section that say how its source reads: not its transforms, and no choice of
/// samples.
Node source_options(const Node& section);

/// Defaults for a config whose `data.val` names no source. It then has the training data's, with those
/// options that it does not state; and `split: val` alone makes the training data the other side.
Node inherited_source(const Node& config);

}  // namespace graft::core
