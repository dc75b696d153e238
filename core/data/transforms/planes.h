// The image transforms for what is not 8-bit pixels: pictures of floats, and masks and other fields that
// must move with their picture. This header keeps LibTorch out of the data row.
#pragma once

#include "data/transforms/image_pipeline.h"

namespace graft::core {

/// A picture [H, W], [C, H, W] or [H, W, C] as float32 [C, H, W].
Array as_planes(const Array& picture);

/// Applies the plan, the channels and, if they are given, the mean and deviation to float32 [C, H, W].
Array transform_planes(const Array& planes, const ImagePipeline& pipeline, const ImagePlan& plan);

/// A field that has the picture's height and width, or a whole multiple or part of both, goes where the
/// picture's pixels go; integers take their nearest neighbour. Any other field is returned as it is.
Array moved_with_picture(const Array& field, const ImagePlan& plan);

}  // namespace graft::core
