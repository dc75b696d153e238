// Changes of colour in 8-bit pictures. They round as torchvision's do on tensors, so that a chain of them
// stays within a level of its result.
#pragma once

#include "raster.h"

namespace transforms {

/// Grey or RGB.
using Picture = Raster<uint8_t>;

/// The sample's "image". Pictures of floats are refused, since they may be normalised in any way.
Picture picture_of(const MapView& sample);

// A factor of 1 changes nothing. With 0 these give black, the mean grey, a grey picture and a smoothed one.
Picture adjust_brightness(const Picture& picture, double factor);
Picture adjust_contrast(const Picture& picture, double factor);
Picture adjust_saturation(const Picture& picture, double factor);
Picture adjust_sharpness(const Picture& picture, double factor);

/// Turns the hues by a share of the colour circle, in [-0.5, 0.5].
Picture adjust_hue(const Picture& picture, double turn);
/// Keeps the highest `bits` of each level.
Picture posterize(const Picture& picture, int64_t bits);
/// Inverts the levels from `threshold` up.
Picture solarize(const Picture& picture, double threshold);
/// Stretches each channel to the whole range.
Picture autocontrast(const Picture& picture);
/// Flattens each channel's histogram.
Picture equalize(const Picture& picture);

}  // namespace transforms
