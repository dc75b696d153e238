// Writing a model's folder as transformers reads it.
#pragma once

#include <map>

#include "base/text.h"
#include "tensor/array.h"

namespace graft::core {

/// The text of preprocessor_config.json, for the "image" member of WeightsDescription::transforms. Steps that
/// transformers' image processors lack are an InputError.
std::string processor_config(const Json& image);

/// Throws an InputError unless `folder` is missing, empty, or an export to which nothing has been done since.
void check_replaceable(const fs::path& folder);

/// The folder appears whole, in the place of any earlier one. `tensors` and `note` become model.safetensors,
/// and `files` has the text of the others by name.
void write_hub_folder(const fs::path& folder, const Arrays& tensors, const std::string& note,
                      const std::map<std::string, std::string>& files);

}  // namespace graft::core
