// Conversions of samples and colours that several image decoders need.
#pragma once

#include "image/image.h"

namespace graft::core {

/// A sample from 0 to `largest`, rounded to the scale of 0 to 255.
inline uint8_t to_8_bits(uint64_t sample, uint64_t largest) {
  return static_cast<uint8_t>(((sample * 255) + (largest / 2)) / largest);
}

/// From four channels of ink, or if `inverted` of the light that each ink lets through.
Image rgb_from_cmyk(const Image& cmyk, bool inverted);

/// In place, from the full-range YCbCr of JPEG and sYCC.
void convert_ycc_to_rgb(const Image& image);

/// Divides premultiplied colours by the last channel, and drops that.
Image without_premultiplied_alpha(const Image& image);

}  // namespace graft::core
