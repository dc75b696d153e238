// Losses that compare two images as a pretrained network sees them.
//
// Up to the last ReLU, the operations are those of the references and in their order. Any other rounding
// would tip a few of the millions of ReLUs, and each of those shows in the gradient.
#include <graft/cpp/image.hpp>

#include "networks.h"

namespace perceptual {
namespace {

using graft::Context;
using graft::DType;
using graft::Slot;
using graft::Tensor;

/// Throws unless a field of the slot holds images. Grey ones later broadcast to RGB.
void check_images(const Slot& slot, const char* field, int64_t least_side) {
  const Tensor images = slot[field];
  if (images.dim() != 4 || (images.size(1) != 1 && images.size(1) != 3) ||
      std::min(images.size(2), images.size(3)) < least_side) {
    throw graft::InputError("it compares grey or RGB images [N, C, H, W] of at least ", least_side, "x",
                            least_side, ", but its slot holds ", graft::to_string(images.shape()),
                            "; change the term's `slot` or the data's `size`.");
  }
}

/// The mean of distances [N], where each image counts by the mean of its weights, if the slot has any.
Tensor mean_over_images(const Slot& slot, const Tensor& distances) {
  if (!slot.has("weights")) return distances.mean();
  const Tensor weights = slot["weights"].to(DType::f32).expand_as(slot["target"]).mean({1, 2, 3});
  return (distances * weights).sum() / weights.sum().clamp_min(1e-30);
}

/// Zhang et al., arXiv:1801.03924, version 0.1 with VGG-16.
class Lpips {
 public:
  static constexpr std::array kinds{GRAFT_SLOT_PAIR};

  explicit Lpips(const graft::Options& options) {
    backbone_.path =
        options.path(backbone_.key, true,
                     "VGG-16 from torchvision or timm, or a whole LPIPS module; by default the fetched one.");
    linear_.path = options.path(
        linear_.key, true, "The authors' vgg.pth; by default what `weights` has, or else the fetched one.");
  }

  void build(const graft::Builder& builder) {
    own_ = graft::PixelScale(builder.data());
    input_ = {{-0.030, -0.088, -0.188}, {0.458, 0.448, 0.450}};
    const Pretrained backbone(builder, backbone_);
    slices_ = vgg16_slices(backbone);
    const auto name = [](size_t slice) { return graft::str("lin", slice, ".model.1.weight"); };
    const Pretrained linear =
        linear_.path.empty() && backbone.has(name(0)) ? backbone : Pretrained(builder, linear_);
    for (const int64_t width : vgg16_widths)
      gains_.push_back(linear.take(name(gains_.size()), {1, width, 1, 1}).view(-1));
  }

  Tensor loss(const Context& /*context*/, const Slot& slot) const {
    constexpr int64_t least_side = 16;  // For four poolings.
    for (const char* field : {"prediction", "target"}) check_images(slot, field, least_side);
    Tensor made = input_.from_pixels(own_.to_centred(slot, "prediction"));
    Tensor real = input_.from_pixels(own_.to_centred(slot, "target"));
    Tensor distances = graft::zeros(made.size(0));
    for (size_t i = 0; i < slices_.size(); ++i) {
      made = slices_[i](made);
      real = slices_[i](real);
      distances = distances + (square(directions(made) - directions(real)).mean({2, 3}) * gains_[i]).sum(1);
    }
    return mean_over_images(slot, distances);
  }

 private:
  /// Each pixel's features at length 1. The clamp keeps the root's gradient finite where all are 0.
  static Tensor directions(const Tensor& features) {
    const Tensor exact = features.to(DType::f32);
    return exact / (square(exact).sum(1, true).clamp_min(1e-30).sqrt() + 1e-10);
  }

  WeightsOption backbone_{"weights", "VGG-16's weights", "lpips", "vgg16-397923af.pth"};
  WeightsOption linear_{"linear_weights", "LPIPS's linear weights for VGG-16", "lpips", "vgg.pth"};
  graft::PixelScale own_;
  graft::PixelScale input_;  ///< ImageNet's, for images with black at −1.
  std::vector<graft::nn::Sequential> slices_;
  std::vector<Tensor> gains_;
};

/// The squared error between an ImageNet classifier's logits, as in Yu et al., arXiv:2406.07550.
class LogitDistance {
 public:
  static constexpr std::array kinds{GRAFT_SLOT_PAIR};

  explicit LogitDistance(const graft::Options& options) {
    if (options.choice("network", {"resnet50", "convnext_small"}, "The classifier.") == "convnext_small") {
      weights_ = {"weights", "ConvNeXt-Small's weights", "convnext-small", "convnext_small-0c510722.pth"};
      make_network_ = convnext_small;
    }
    weights_.path = options.path(weights_.key, true,
                                 "Its weights, from torchvision or timm; by default the fetched ones.");
  }

  void build(const graft::Builder& builder) {
    own_ = graft::PixelScale(builder.data());
    imagenet_ = {{0.485, 0.456, 0.406}, {0.229, 0.224, 0.225}};
    network_ = make_network_(Pretrained(builder, weights_));
  }

  Tensor loss(const Context& /*context*/, const Slot& slot) const {
    return mean_over_images(slot, square(logits(slot, "prediction") - logits(slot, "target")).mean(1));
  }

 private:
  Tensor logits(const Slot& slot, const char* field) const {
    constexpr int64_t side = 224;
    check_images(slot, field, 1);
    const Tensor pixels = own_.to_pixels(slot, field);
    const Tensor resized = _upsample_bilinear2d_aa(pixels, {side, side}, false, std::nullopt);
    return network_(imagenet_.from_pixels(resized)).to(DType::f32);
  }

  WeightsOption weights_{"weights", "ResNet-50's weights", "resnet50", "resnet50-0676ba61.pth"};
  graft::nn::Sequential (*make_network_)(const Pretrained&) = resnet50;
  graft::PixelScale own_;
  graft::PixelScale imagenet_;
  graft::nn::Sequential network_;
};

}  // namespace

GRAFT_LOSS(lpips, Lpips, "Learned perceptual distance between images, in the features of VGG-16.");
GRAFT_LOSS(perceptual, LogitDistance,
           "Squared error between the logits that an ImageNet classifier gives two images.");

}  // namespace perceptual
