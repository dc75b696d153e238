// The masked autoencoder's encoder and decoder, under the tensor names of facebookresearch/mae.
#pragma once

#include <graft/cpp/vit_import.hpp>

namespace mae {

using graft::Tensor;

class Network {
 public:
  Network() = default;
  Network(const graft::Scope& root, const graft::vit::Patches& patches,
          const graft::nn::TransformerOptions& encoder, const graft::nn::TransformerOptions& decoder);

  /// patches [B, L, P], and the places [B, K] of the visible ones -> [B, 1 + K, D], class token first.
  Tensor encode(const Tensor& patches, const Tensor& visible) const;
  /// The encoder's tokens and the same places -> all patches [B, L, P].
  Tensor decode(const Tensor& tokens, const Tensor& visible) const;

  /// Replaces position tables that were made for another grid. They are not learnt, so nothing is lost.
  void adapt(graft::vit::NamedTensors& tensors) const;

 private:
  Tensor class_token_;
  Tensor positions_;
  graft::vit::PatchEmbedding embed_;
  graft::nn::Transformer blocks_;
  graft::nn::LayerNorm norm_;

  graft::nn::Linear decoder_embed_;
  Tensor mask_token_;
  Tensor decoder_positions_;
  graft::nn::Transformer decoder_blocks_;
  graft::nn::LayerNorm decoder_norm_;
  graft::nn::Linear predict_;
};

}  // namespace mae
