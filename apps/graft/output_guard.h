// What --out may replace: an earlier result, but no input, config, data file, or file of a run or checkpoint.
#pragma once

#include "train/origin.h"

namespace graft::core {

enum class OutputKind : uint8_t { picture, weights, folder };

/// Refuses `out` with an InputError if it is such a file. For a folder, it also checks each file that the
/// command is about to replace there. `inputs` are the paths that flags have named.
void guard_output(const fs::path& out, OutputKind kind, const Request& request,
                  std::vector<fs::path> inputs = {});

}  // namespace graft::core
