// Convolutions that are linear layers.
#include "convolution/convolution.h"

namespace cpu_kernels {
namespace {

/// A row for each pixel of channels-last images, or else for each image.
AnyMatrix flattened(const Images& images) {
  if (images.pixel_stride == 1)
    return {images.data, images.count, images.channels * images.pixels(), images.image_stride};
  return {images.data, images.count * images.pixels(), images.channels, images.pixel_stride};
}

bool is_linear(const Convolution& conv) {
  if (!plain_products_pay()) return false;
  if (conv.has_channels_inside()) {
    return conv.vertical == Axis() && conv.horizontal == Axis() &&
           std::min(conv.x.channels, conv.y.channels) > 1;
  }
  return conv.y.pixels() == 1 && conv.vertical == Axis{conv.x.height, conv.vertical.stride} &&
         conv.horizontal == Axis{conv.x.width, conv.horizontal.stride};
}

/// result = bias + a·b
void linear_layer(const AnyMatrix& a, const AnyMatrix& b, const Images& result, const float* bias) {
  std::vector<float> spread;
  for (Index k = 0; bias != nullptr && k < result.channels; ++k)
    spread.insert(spread.end(), b.columns / result.channels, bias[k]);
  multiply_in_parallel(
      {{a, b, panels_of(flattened(result)), {bias == nullptr ? nullptr : spread.data(), 0}}});
}

}  // namespace

constexpr Algorithm dense{
    .suits = is_linear,
    .compute_y =
        [](const Convolution& conv, const float* bias) {
          linear_layer(flattened(conv.x), conv.weight_matrix().transposed(), conv.y, bias);
        },
    .compute_x =
        [](const Convolution& conv, const float* bias) {
          linear_layer(flattened(conv.y), conv.weight_matrix(), conv.x, bias);
        },
    .compute_weight =
        [](const Convolution& conv) {
          multiply_in_parallel(
              {{flattened(conv.y).transposed(), flattened(conv.x), panels_of(conv.weight_matrix())}});
        },
    .adds_to_weight = false};

}  // namespace cpu_kernels
