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

/// What is known of the weights that are loaded.
struct Import {
  bool fresh = false;                ///< They start a new run, so a head may be new.
  graft::vit::Extent grid;           ///< Of their patches; empty if the user has not said.
  std::vector<int64_t> rows;         ///< Each class's in their head, or -1; empty if they are in order.
  std::vector<std::string> classes;  ///< Theirs, if there are `rows`.
};

class Network {
 public:
  Network() = default;
  Network(const graft::Scope& root, const Architecture& architecture);

  /// images [B, C, H, W] -> logits [B, classes]
  Tensor operator()(const Tensor& images, const graft::Context& context) const;

  /// Makes a file's tensors fit, if they are an MAE's or are for other images or classes than `names`.
  void adapt(graft::vit::NamedTensors& tensors, const Import& import,
             const std::vector<std::string>& names) const;

 private:
  void adapt_channels(Tensor& weight) const;
  void adapt_positions(Tensor& table, graft::vit::Extent grid) const;
  void check_head(const Tensor& weight, const Import& import, const std::vector<std::string>& names) const;
  void adapt_head(graft::vit::NamedTensors& tensors, const Import& import) const;

  Architecture architecture_;
  Tensor class_token_;
  Tensor positions_;
  graft::vit::PatchEmbedding embed_;
  graft::nn::Transformer blocks_;
  graft::nn::LayerNorm norm_;
  graft::nn::Linear head_;
};

}  // namespace averaging
