// What --out may replace: an earlier result, but no input, config, data file, or file of a run or checkpoint.
#pragma once

#include "data/dataset.h"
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

/// The same for a file or folder of predictions. One that the caller has recognised as an earlier result may
/// lie in a folder of data, unless it is among the files that are `read`.
void guard_prediction(const fs::path& out, bool is_earlier_result, const ConfigArguments& arguments,
                      std::vector<fs::path> inputs, const Dataset& read);

}  // namespace graft::core
