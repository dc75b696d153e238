// The Vision Transformer with a linear head, under timm's tensor names.
#pragma once

#include <graft/cpp/vit_import.hpp>

namespace averaging {

using graft::Tensor;

struct Architecture {
  graft::vit::Patches patches;
  graft::nn::TransformerOptions blocks;
  int64_t classes = 0;
  bool mean_pooling =
      false;  ///< The head reads the patches' mean through `fc_norm`, not token 0 through `norm`.
  bool frozen_encoder = false;
};

class Network {
 public:
  Network() = default;
  Network(const graft::Scope& root, const Architecture& architecture);

  /// images [B, C, H, W] -> logits [B, classes]
  Tensor operator()(const Tensor& images, const graft::Context& context) const;

  /// Makes a file's tensors fit, if they are an MAE's or are for other images or classes. `grid` is
  /// the file's grid of patches, or empty if the user has not said.
  void adapt(graft::vit::NamedTensors& tensors, graft::vit::Extent grid) const;

 private:
  void adapt_channels(Tensor& weight) const;
  void adapt_positions(Tensor& table, graft::vit::Extent grid) const;
  void adapt_head(graft::vit::NamedTensors& tensors) const;

  Architecture architecture_;
  Tensor class_token_;
  Tensor positions_;
  graft::vit::PatchEmbedding embed_;
  graft::nn::Transformer blocks_;
  graft::nn::LayerNorm norm_;
  graft::nn::Linear head_;
};

}  // namespace averaging
