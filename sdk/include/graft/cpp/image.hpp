// The way between a batch's normalised images and pixels.
#pragma once

#include <graft/cpp/map.hpp>

namespace graft {

/// Undoes the "mean" and "std" of a description of data; where it has none, images lie in [−1, 1].
class PixelScale {
 public:
  PixelScale() = default;
  explicit PixelScale(const MapView& data) : mean_(by_channel(data, "mean")), std_(by_channel(data, "std")) {}

  /// images [N, C, H, W] -> float32, with black at 0 and white at 1. Nothing is clamped.
  Tensor to_pixels(const Tensor& images) const { return addcmul(mean_, images.to(DType::f32), std_); }
  /// The inverse.
  Tensor from_pixels(const Tensor& pixels) const { return (pixels - mean_) / std_; }

 private:
  static Tensor by_channel(const MapView& data, const char* key) {
    return Tensor::from(data.has(key) ? data.reals(key) : std::vector{0.5}, {-1, 1, 1}).to(DType::f32);
  }

  Tensor mean_;
  Tensor std_;
};

}  // namespace graft
