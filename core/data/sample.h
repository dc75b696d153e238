// One sample on its way into a batch.
#pragma once

#include <optional>

#include "data/transforms/image_plan.h"

namespace graft::core {

struct Sample {
  int64_t index = 0;           ///< In the source.
  std::optional<Image> image;  ///< Transformed, but still 8-bit.
  Arrays fields;
  std::optional<ImagePlan> plan;  ///< What the data set has done to the picture.
};

}  // namespace graft::core
