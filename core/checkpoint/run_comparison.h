// Reads the configs of runs, and finds the keys in which they differ.
#pragma once

#include "checkpoint/run_folder.h"

namespace graft::core {

/// The run's config.yaml, with its `changes`. Scalars that spell a number or a flag have that type. A file
/// that is missing or is no config is an InputError.
Json read_run_config(const RunFolder& run);

/// {dotted key: [the value in each config, or null]} for the keys whose values are not all equal, in the
/// order in which they first appear. A list of components counts by its entries, as in `transforms.0.use`;
/// other lists, and `changes`, count whole.
Json differing_keys(const std::vector<Json>& configs);

}  // namespace graft::core
