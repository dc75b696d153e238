// The outputs "mask" and "image" as PNG files.
#pragma once

#include "report/predictions.h"

namespace graft::core {

/// int64 [H, W], brought to the frame if there is one. Pixels that the model did not see are 255; or 65535 in
/// the 16-bit file that more than 255 classes need.
std::string mask_png(const Array& mask, const MaskFrame* frame, size_t classes);

/// float32 [C, H, W] in [0, 1].
std::string picture_png(const Array& picture);

}  // namespace graft::core
