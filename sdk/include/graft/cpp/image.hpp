// The way between a batch's normalised images and pixels.
#pragma once

#include <graft/cpp/map.hpp>

namespace graft {

/// images = (pixels − mean) / std, where black is 0 and white is 1. Make it in build().
class PixelScale {
 public:
  PixelScale() = default;
  /// Each list has one number, or one for each channel.
  PixelScale(const std::vector<double>& mean, const std::vector<double>& std)
      : mean_(by_channel(mean)), std_(by_channel(std)) {}
  /// That of a description of data. Where it states none, images lie in [−1, 1].
  explicit PixelScale(const MapView& data) : PixelScale(stated(data, "mean"), stated(data, "std")) {}

  /// images [N, C, H, W] -> float32 pixels. Nothing is clamped.
  Tensor to_pixels(const Tensor& images) const { return addcmul(mean_, images.to(DType::f32), std_); }
  /// The same for a field of a `pair` slot, which may say that it holds pixels already.
  Tensor to_pixels(const MapView& slot, const std::string& field) const {
    return holds_pixels(slot) ? slot[field].to(DType::f32) : to_pixels(slot[field]);
  }
  /// The same with black at −1, which leaves images that are already so exactly as they are.
  Tensor to_centred(const Tensor& images) const {
    return addcmul(2 * mean_ - 1, images.to(DType::f32), std_, 2);
  }
  Tensor to_centred(const MapView& slot, const std::string& field) const {
    return holds_pixels(slot) ? (2 * slot[field].to(DType::f32)) - 1 : to_centred(slot[field]);
  }
  /// The inverse of to_pixels().
  Tensor from_pixels(const Tensor& pixels) const { return (pixels - mean_) / std_; }

 private:
  static bool holds_pixels(const MapView& slot) { return slot.has("pixels") && slot.flag("pixels"); }
  static Tensor by_channel(const std::vector<double>& values) {
    return Tensor::from(values, {-1, 1, 1}).to(DType::f32);
  }
  static std::vector<double> stated(const MapView& data, const char* key) {
    return data.has(key) ? data.reals(key) : std::vector{0.5};
  }

  Tensor mean_;
  Tensor std_;
};

}  // namespace graft
