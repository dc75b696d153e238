// One sample on its way into a batch.
#pragma once

#include <optional>

#include "image/image.h"

namespace graft::core {

struct Sample {
  int64_t index = 0;           ///< In the source.
  std::optional<Image> image;  ///< Transformed, but still 8-bit.
  Arrays fields;
};

}  // namespace graft::core
