// The geometry of the image transforms for one picture.
#pragma once

#include "image/image.h"

namespace graft::core {

/// Whole pixels.
struct Rectangle {
  int64_t left = 0;
  int64_t top = 0;
  Size size;
};

/// What will happen to one picture.
struct ImagePlan {
  Size full;         ///< The picture's own size.
  Rectangle source;  ///< The part of it that is used.
  Size resized;      ///< What that part is scaled to.
  Rectangle window;  ///< The result, within the scaled part; beyond its edges it is black.
  bool flip = false;
  double decode_scale = 1;  ///< 1, 1/2, 1/4 or 1/8: how small the picture may be decoded.

  bool moves_pixels() const {
    return flip || source.size != full || resized != full || window.size != full || window.left != 0 ||
           window.top != 0;
  }
};

}  // namespace graft::core
