// Reducing a picture to the 256 colours of a GIF frame. giflib's own quantiser is no public API.
#pragma once

#include <array>

#include "image/image.h"

namespace graft::core {

struct IndexedImage {
  Size size;
  std::array<std::array<uint8_t, 3>, 256> palette{};
  std::vector<uint8_t> indices;
};

/// Grey stays exact; colours are split into boxes, the one with the largest error first.
IndexedImage to_indexed(const Image& image);

}  // namespace graft::core
