// Writing what a model emits: PNG grids, WAV files, text and tensors.
#pragma once

#include "report/tensorboard.h"
#include "tensor/artefact.h"

namespace graft::core {

/// Tiles float32 images [N, C, H, W] in [0, 1] by rows, with 2 white pixels between and around
/// them. Channels that are neither grey nor RGB lie side by side in their tile, in grey.
Image make_grid(const Array& images, int64_t columns = 0);

/// Where an artefact goes.
struct Destination {
  fs::path folder;
  std::string suffix;           ///< Follows the artefact's name in the file's.
  EventFile* events = nullptr;  ///< Also gets it, under `tag_prefix` and its name.
  std::string tag_prefix;
  int64_t step = 0;
  std::function<void(const fs::path&)> before_write;  ///< May refuse a file by throwing.
};

/// Returns the files that it wrote.
std::vector<fs::path> write_artefact(const Artefact& artefact, const Destination& destination);

}  // namespace graft::core
