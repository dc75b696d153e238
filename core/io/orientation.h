// The EXIF orientation: how a camera's pixels must be turned to stand upright.
#pragma once

#include "io/image.h"

namespace graft::core {

struct Orientation {
  bool reverse_x = false;  ///< Of the stored pixels, as is the next.
  bool reverse_y = false;
  bool swap_axes = false;
};

/// Reads a TIFF structure, with or without "Exif\0\0" before it. Damaged metadata is common and
/// does not spoil the pixels, so it counts as upright.
Orientation exif_orientation(std::string_view exif);

Size upright(Size size, Orientation orientation);
Image upright(const Image& image, Orientation orientation);

}  // namespace graft::core
