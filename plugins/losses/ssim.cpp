// Structural similarity (Wang, Bovik, Sheikh and Simoncelli, 2004).
#include <graft/cpp/image.hpp>

#include "common.h"

namespace losses {
namespace {

using graft::InputError;
using graft::Range;
using graft::Tensor;

class Ssim {
 public:
  static constexpr std::array kinds{GRAFT_SLOT_PAIR};

  explicit Ssim(const graft::Options& options)
      : side_(options.integer("window", 11, {2, 255}, "The side of the Gaussian window.")),
        sigma_(options.real("sigma", 1.5, Range::at_least(0.1), "Its standard deviation, in pixels.")),
        range_(options.reals("range", {}, {},
                             "The values of black and white; by default those of the data's images.")) {
    if (!range_.empty() && (range_.size() != 2 || range_[0] >= range_[1]))
      throw InputError("range must be two numbers, black and a greater one for white, such as [0, 1].");
  }

  void build(const graft::Builder& builder) {
    const graft::Map given;
    if (!range_.empty()) {
      given.set("mean", std::vector{-range_[0] / (range_[1] - range_[0])});
      given.set("std", std::vector{1 / (range_[1] - range_[0])});
    }
    const graft::MapView& scale = range_.empty() ? builder.data() : given;
    scale_ = graft::PixelScale(scale);
    for (const char* key : {"mean", "std"}) {
      if (scale.has(key)) scaled_channels_ = std::max(scaled_channels_, std::ssize(scale.reals(key)));
    }
    const Tensor offsets = graft::arange(side_, graft::DType::f32) - (static_cast<double>(side_ - 1) / 2);
    window_ = softmax(square(offsets / sigma_) / -2, 0);
  }

  Tensor loss(const graft::Context& /*context*/, const graft::Slot& slot) const {
    const graft::Autocast full_precision(false);
    check_shape(slot["target"].shape());
    const auto pixels = [&](const char* name) {
      return range_.empty() ? scale_.to_pixels(slot, name) : scale_.to_pixels(slot[name]);
    };
    const Tensor x = pixels("prediction");
    const Tensor y = pixels("target");

    // The weights enter each window's statistics, so a pixel of weight 0 has no effect at all.
    const Tensor weights = weights_of(slot, y);
    const Tensor mass = weights.defined() ? blur(weights) : Tensor();
    const auto local_mean = [&](const Tensor& values) {
      return weights.defined() ? ratio(blur(values * weights), mass) : blur(values);
    };
    const Tensor mean_x = local_mean(x);
    const Tensor mean_y = local_mean(y);
    const Tensor joint = mean_x * mean_y;
    const Tensor apart = square(mean_x) + square(mean_y);
    const Tensor covariance = local_mean(x * y) - joint;
    const Tensor variances = local_mean(square(x) + square(y)) - apart;

    constexpr double c1 = 0.01 * 0.01;
    constexpr double c2 = 0.03 * 0.03;
    const Tensor similarity =
        ((2 * joint) + c1) * ((2 * covariance) + c2) / ((apart + c1) * (variances + c2));
    return weighted_mean(1 - similarity, mass);
  }

 private:
  void check_shape(const graft::Shape& shape) const {
    if (shape.size() != 4) {
      throw InputError("it compares images [N, C, H, W], but the slot holds ", graft::to_string(shape),
                       "; use a loss that takes any shape, such as l1.");
    }
    if (const int64_t side = std::min(shape[2], shape[3]); side < side_) {
      throw InputError("its window of ", side_, " does not fit images of ", shape[2], "x", shape[3],
                       "; set the term's window to ", side, " or less.");
    }
    if (scaled_channels_ > 1 && shape[1] != scaled_channels_) {
      throw InputError("the slot's images have ", shape[1], " channels and the data's ", scaled_channels_,
                       ", so their scale is unknown; set the term's range, such as [0, 1].");
    }
  }

  /// The Gaussian mean of every window that lies inside the image.
  Tensor blur(const Tensor& images) const {
    const int64_t channels = images.size(1);
    const Tensor rows = window_.expand({channels, 1, 1, side_});
    const auto along = [&](const Tensor& input, const Tensor& taps) {
      return conv2d(input, taps, {}, {1, 1}, {0, 0}, {1, 1}, channels);
    };
    return along(along(images, rows), rows.transpose(2, 3));
  }

  int64_t side_;
  double sigma_;
  std::vector<double> range_;
  graft::PixelScale scale_;
  int64_t scaled_channels_ = 1;
  Tensor window_;
};

}  // namespace

GRAFT_LOSS(ssim, Ssim, "One minus the structural similarity of images.");

}  // namespace losses
