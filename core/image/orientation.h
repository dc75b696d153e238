// The EXIF orientation: how a camera's pixels must be turned to stand upright.
#pragma once

#include "image/image.h"

namespace graft::core {

struct Orientation {
  bool reverse_x = false;  ///< Of the stored pixels, as is the next.
  bool reverse_y = false;
  bool swap_axes = false;
};

/// From the value of the tag in TIFF and EXIF, 1 to 8. Any other counts as upright.
Orientation orientation_from_tag(uint32_t value);

/// Reads a TIFF structure, with or without "Exif\0\0" before it. Damaged metadata is common and
/// does not spoil the pixels, so it counts as upright.
Orientation exif_orientation(std::string_view exif);

Size upright(Size size, Orientation orientation);
Image upright(const Image& image, Orientation orientation);

}  // namespace graft::core
