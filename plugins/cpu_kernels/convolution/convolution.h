// A convolution as three arrays, each of which an algorithm can compute from the other two.
#pragma once

#include "elements/rectifier.h"
#include "product/product.h"

namespace cpu_kernels {

/// [count, channels, height, width]. Either its pixels or its channels lie side by side.
struct Images {
  Numbers data;
  Index count;
  Index channels;
  Index height;
  Index width;
  Index image_stride;
  Index channel_stride;
  Index pixel_stride = 1;

  Index pixels() const { return height * width; }
  Numbers at(Index image, Index channel, Index pixel = 0) const {
    return data + ((image * image_stride) + (channel * channel_stride) + (pixel * pixel_stride));
  }
};

/// Position i of y meets position i·stride + tap·dilation - padding of x.
struct Axis {
  Index kernel = 1;
  Index stride = 1;
  Index padding = 0;
  Index dilation = 1;

  bool operator==(const Axis&) const = default;
};

/// Work on y that is cheapest in passing. Each part is absent unless the algorithm says that it does it.
struct InPassing {
  Numbers residual;       ///< `compute_y` adds it. It has the strides of y.
  Rectifier rectifier;    ///< `compute_y` applies it, and the other passes its derivative.
  float* sums = nullptr;  ///< `compute_weight` sets them to those of y's channels.
};

/// y = x ⋆ weight. A transposed convolution has its input in y and its output in x.
struct Convolution {
  Images x;
  Images y;
  Numbers weight;  ///< Contiguous [y.channels, x.channels, vertical.kernel, horizontal.kernel].
  Axis vertical;
  Axis horizontal;
  bool is_mixed = false;  ///< Under autocast. The weight, a result or a few channels may be float32.
  InPassing in_passing;

  Index taps() const { return vertical.kernel * horizontal.kernel; }
  bool has_channels_inside() const { return x.pixel_stride > 1 || y.pixel_stride > 1; }
  Index work() const { return y.count * y.pixels() * y.channels * x.channels * taps(); }
  AnyMatrix weight_matrix() const { return {weight, y.channels, x.channels * taps(), x.channels * taps()}; }
};

/// Whether unfolding `wide` would cost more than the products with the few channels of `thin`.
inline bool is_thin(const Convolution& conv, const Images& thin, const Images& wide) {
  return conv.taps() > 1 && thin.channels < line && 2 * thin.channels <= wide.channels;
}

/// `bias` has an entry for each channel of the result, or is null.
struct Algorithm {
  const char* name;  ///< In a profile.
  bool (*suits)(const Convolution& conv);
  void (*compute_y)(const Convolution& conv, const float* bias);
  /// The adjoint: the gradient of x, where y holds a gradient.
  void (*compute_x)(const Convolution& conv, const float* bias);
  /// Likewise, the gradient of the weight.
  void (*compute_weight)(const Convolution& conv);
  /// Results that it adds up in place must be float32. With one tap, it writes x and y only once.
  bool adds_to_y = false;
  bool adds_to_x = false;
  bool adds_to_weight = true;
  /// What it does in passing.
  bool adds_residual = false;
  bool rectifies = false;
  bool sums_y = false;
};

/// Minimal filtering, for 3 x 3 kernels of stride 1 or 2, and for 4 x 4 ones of stride 2.
extern const Algorithm winograd;
/// The same for three taps along one axis.
extern const Algorithm winograd_1d;
/// One matrix product, for a kernel as large as the image, or of 1 x 1 on channels-last images.
extern const Algorithm dense;
/// A matrix product for each of some large contiguous images, under a kernel of 1 x 1.
extern const Algorithm pointwise;
/// For a few channels in x or in y, in either layout, and many channels-last ones in the other.
extern const Algorithm thin_x;
extern const Algorithm thin_y;
/// Matrix products with cache-sized pieces of the unfolded image, for any geometry.
extern const Algorithm unfolded;
/// The same for channels-last images.
extern const Algorithm windows;
/// For a group to each channel. Its weight is [channels, 1, vertical.kernel, horizontal.kernel].
extern const Algorithm depthwise;

}  // namespace cpu_kernels
