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

/// Whether such a `data.val` names other data than the training data's.
bool has_own_val_data(const Node& config);

/// Takes what such a `data.val` has inherited out of the resolved config, so that it goes on following.
void drop_inherited_source(Json& resolved, const Node& config);

}  // namespace graft::core
