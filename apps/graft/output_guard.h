// What --out may replace: an earlier result, but no input, config, data file, or file of a run or checkpoint.
#pragma once

#include "experiment/loaded_config.h"

namespace graft::core {

enum class OutputKind : uint8_t { picture, weights, folder };

/// Refuses `out` with an InputError if it is such a file. `inputs` are the paths that flags have named.
void guard_output(const fs::path& out, OutputKind kind, const ConfigArguments& arguments,
                  std::vector<fs::path> inputs = {});

/// The same for a folder. Returns the check for each file that the command is about to write there.
std::function<void(const fs::path&)> guard_output_folder(const fs::path& out,
                                                         const ConfigArguments& arguments,
                                                         std::vector<fs::path> inputs);

}  // namespace graft::core
