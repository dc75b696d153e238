// What weights mean: the sizes, class names and preprocessing that travel with them.
#pragma once

#include <nlohmann/json.hpp>

#include "base/json.h"
#include "data/classes.h"

namespace graft::core {

struct WeightsDescription {
  fs::path path;
  /// The model's options, in the words of whoever saved them: a run's `model` section, or a config.json.
  /// Where there are two, the later wins.
  std::vector<Json> models;
  ClassNames classes;                ///< In the order of the weights' rows; empty if they are not known.
  Json transforms = Json::object();  ///< As Dataset::fixed_transforms() gives them.
  Json split = Json::object();       ///< The split of the data that they were trained on.

  /// Whether graft wrote them, so that the first part of each name in a checkpoint is a network.
  bool is_own() const { return !models.empty() && models.front().contains("plugin"); }
  /// What a file keeps of it.
  std::string text() const;
};

/// Of a run's weights, from its resolved config and the description of its data.
WeightsDescription describe_run(const Json& config, const Json& data);

/// Of a weights file or a transformers or timm folder: what graft wrote into the file, and over that what
/// lies beside it. A description that cannot be read is an InputError.
WeightsDescription describe_file(const fs::path& path);

}  // namespace graft::core
