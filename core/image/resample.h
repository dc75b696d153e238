// Resizing with antialiasing, as Pillow does it.
#pragma once

#include "image/image.h"

namespace graft::core {

enum class Filter : uint8_t { box, bilinear, bicubic };

/// A part of an image, in pixels from its top left corner.
struct Region {
  double left = 0;
  double top = 0;
  double width = 0;
  double height = 0;
};

/// Scales `region` of the image to `size`: Pillow's `image.resize(size, filter, box=region)`.
Image resize(const Image& image, Region region, Size size, Filter filter);

}  // namespace graft::core
