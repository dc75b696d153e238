// What the decoder is asked to predict, and the way back from that to pictures.
#pragma once

#include <graft/cpp/vit.hpp>

namespace mae {

using graft::Tensor;

/// The data's normalisation, for patches [..., P].
class Levels {
 public:
  Levels() = default;
  Levels(const graft::MapView& data, const graft::vit::Patches& patches) {
    const auto repeated = [&](const char* key, double fallback) {
      const std::vector<double> values = data.has(key) ? data.reals(key) : std::vector{fallback};
      return Tensor::from(values).to(graft::DType::f32).expand(patches.channels).repeat(patches.patch.area());
    };
    mean_ = repeated("mean", 0);
    deviation_ = repeated("std", 1);
  }

  /// To pixels in [0, 1], and back.
  Tensor to_pixels(const Tensor& patches) const { return (patches * deviation_) + mean_; }
  Tensor from_pixels(const Tensor& pixels) const { return (pixels - mean_) / deviation_; }

 private:
  Tensor mean_;
  Tensor deviation_;
};

/// The target for some patches [B, L, P].
class Target {
 public:
  enum class Kind : uint8_t {
    plain,        ///< The patch as the data gives it.
    patch_norm,   ///< (x − mean) / √(variance + ε) over the whole patch.
    channel_norm  ///< (x − mean) / (√variance + ε) over each channel of the patch, of pixels in [0, 1].
  };

  Target(Kind kind, const Tensor& patches, const Levels& levels, int64_t channels)
      : kind_(kind), levels_(&levels), groups_(kind == Kind::channel_norm ? channels : 1), values_(patches) {
    if (kind == Kind::plain) return;
    constexpr double eps = 1e-6;
    const Tensor x = grouped(kind == Kind::channel_norm ? levels.to_pixels(patches) : patches);
    mean_ = x.mean(2, true);
    const Tensor centred = x - mean_;
    const Tensor variance = centred.square().sum(2, true) / (x.size(2) - 1);
    scale_ = kind == Kind::channel_norm ? sqrt(variance) + eps : sqrt(variance + eps);
    values_ = (centred / scale_).flatten(2);
  }

  const Tensor& values() const { return values_; }

  /// A prediction as patches like the data's. It borrows the true patches' mean and contrast.
  Tensor restore(const Tensor& prediction) const {
    if (kind_ == Kind::plain) return prediction;
    const Tensor patches = ((grouped(prediction) * scale_) + mean_).flatten(2);
    return kind_ == Kind::channel_norm ? levels_->from_pixels(patches) : patches;
  }

 private:
  /// [B, L, values that share statistics, groups]
  Tensor grouped(const Tensor& patches) const { return patches.unflatten(2, {-1, groups_}); }

  Kind kind_;
  const Levels* levels_;
  int64_t groups_;
  Tensor values_;
  Tensor mean_;
  Tensor scale_;
};

}  // namespace mae
