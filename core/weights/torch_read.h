// The two containers of torch.save: a zip archive, and the legacy run of pickles and raw storages.
// Errors do not name the file.
#pragma once

#include "base/file.h"
#include "weights/torch_tensors.h"

namespace graft::core {

struct TorchContent {
  std::vector<TorchTensor> tensors;
  /// One for each tensor, row-major; empty where there is an obstacle. Tied tensors share memory.
  std::vector<Array> arrays;
};

bool is_legacy_torch(std::string_view first_bytes);

TorchContent read_torch_zip(const File& file);
TorchContent read_legacy_torch(const File& file);

}  // namespace graft::core
