// A model's folder as transformers and timm save it.
#pragma once

#include "pretrained/description.h"
#include "weights/weights.h"

namespace graft::core {

/// The file of weights, or the index of their shards. If there is none, it is empty or an InputError.
fs::path hub_weights_file(const fs::path& folder, bool required = true);

bool is_shard_index(const fs::path& file);

/// Reads a weights file, or all the shards that an index names.
Weights read_sharded_weights(const fs::path& file);

/// Adds what the folder's config.json and preprocessor_config.json say, if it has them.
void add_hub_description(const fs::path& folder, WeightsDescription& description);

}  // namespace graft::core
