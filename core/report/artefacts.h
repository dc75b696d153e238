// Writing what a model emits: PNG grids, WAV files, text and tensors.
#pragma once

#include "base/file.h"
#include "image/image.h"
#include "tensor/artefact.h"

namespace graft::core {

/// Tiles float32 images [N, C, H, W] in [0, 1] by rows, with 2 white pixels between and around
/// them. Channels that are neither grey nor RGB lie side by side in their tile, in grey.
Image make_grid(const Array& images, int64_t columns = 0);

/// Where an artefact goes.
struct Destination {
  fs::path folder;
  std::string suffix;                                 ///< Follows the artefact's name in the file's.
  std::function<void(const fs::path&)> before_write;  ///< May refuse a file by throwing.
  bool durable = true;                                ///< Wait until each file is on the disk.
};

struct ArtefactFile {
  fs::path path;
  std::string bytes;  ///< Of a PNG, WAV or text file.
  Shape pixels;       ///< Of a PNG: height, width and channels.
};

/// Returns the files that it wrote: one, or one for each clip.
std::vector<ArtefactFile> write_artefact(const Artefact& artefact, const Destination& destination);

}  // namespace graft::core
