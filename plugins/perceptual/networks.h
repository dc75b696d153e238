// Frozen ImageNet networks. Their tensors are constants, not declared state, so no checkpoint repeats
// them. All take normalised RGB images [N, 3, H, W].
#pragma once

#include "pretrained.h"

namespace perceptual {

/// The channels of VGG-16 before each of its poolings.
constexpr std::array<int64_t, 5> vgg16_widths{64, 128, 256, 512, 512};

/// VGG-16's convolutions, cut before each pooling. The names are those of torchvision and timm, or of
/// a saved LPIPS module.
std::vector<graft::nn::Sequential> vgg16_slices(const Pretrained& weights);

/// -> logits [N, 1000]. The names are those that torchvision and timm share.
graft::nn::Sequential resnet50(const Pretrained& weights);

/// -> logits [N, 1000]. The names are torchvision's or timm's.
graft::nn::Sequential convnext_small(const Pretrained& weights);

}  // namespace perceptual
