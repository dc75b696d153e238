#include "network.h"

namespace averaging {

using graft::DType;
using graft::InputError;
using graft::Scope;
namespace nn = graft::nn;
namespace vit = graft::vit;

Network::Network(const Scope& root, const Architecture& architecture) : architecture_(architecture) {
  const nn::TransformerOptions& sizes = architecture.blocks;
  const int64_t width = sizes.width;
  const Scope encoder = architecture.frozen_encoder ? root.frozen() : root;
  const Scope stem = encoder.with_rate_scale(std::pow(sizes.layer_decay, sizes.depth + 1));
  class_token_ = stem.parameter("cls_token", graft::empty({1, 1, width}).normal_(0, 1e-6));
  positions_ = stem.parameter("pos_embed",
                              graft::empty({1, 1 + architecture.patches.count(), width}).normal_(0, 0.02));
  embed_ = vit::PatchEmbedding(stem / "patch_embed", architecture.patches, width);
  blocks_ = nn::Transformer(encoder / "blocks", sizes);
  norm_ =
      nn::LayerNorm(architecture.mean_pooling ? root / "fc_norm" : encoder / "norm", width, sizes.norm_eps);
  head_ = sizes.linear(root / "head", width, architecture.classes);
}

Tensor Network::operator()(const Tensor& images, const graft::Context& context) const {
  const graft::TrainingMode mode(graft::is_training() && !architecture_.frozen_encoder);
  const Tensor patches = embed_(architecture_.patches.cut(images)).type_as(class_token_);
  const Tensor first = class_token_.expand({patches.size(0), -1, -1});
  const Tensor tokens = blocks_(graft::cat({first, patches}, 1) + positions_, context);
  return head_(norm_(architecture_.mean_pooling ? tokens.slice(1, 1).mean(1) : tokens.select(1, 0)));
}

void Network::adapt(vit::NamedTensors& tensors, vit::Extent grid) const {
  if (!tensors.contains("pos_embed") || !tensors.contains("patch_embed.proj.weight")) return;
  if (tensors.contains("fc_norm.weight") && !architecture_.mean_pooling) {
    throw InputError(
        "the weights have fc_norm, so they were trained with mean pooling; set model.pooling=mean.");
  }
  adapt_channels(tensors["patch_embed.proj.weight"]);
  adapt_positions(tensors["pos_embed"], grid);
  adapt_head(tensors);
  std::erase_if(tensors, [](const auto& entry) {
    return entry.first == "mask_token" || entry.first.starts_with("decoder_") ||
           entry.first.starts_with("pooler.");
  });
}

/// A grey picture gives the tokens that it gave as RGB, and the other way round.
void Network::adapt_channels(Tensor& weight) const {
  const int64_t channels = architecture_.patches.channels;
  if (weight.dim() != 4 || weight.size(1) == channels || std::min(weight.size(1), channels) != 1) return;
  graft::info("the patch embedding goes from ", weight.size(1), " channels to ", channels);
  weight = (weight.to(DType::f32).sum(1, true) / channels).repeat({1, channels, 1, 1});
}

void Network::adapt_positions(Tensor& table, vit::Extent grid) const {
  if (table.dim() != 3 || table.size(0) != 1 || table.size(1) < 2) return;
  const vit::Extent own = architecture_.patches.grid;
  const int64_t count = table.size(1) - 1;
  if (grid.area() == 0) {
    const int64_t side = std::llround(std::sqrt(static_cast<double>(count)));
    grid = count == own.area() ? own : vit::Extent{side, side};
  }
  if (grid.area() != count) {
    throw InputError("the weights have positions for ", count, " patches, which is no grid of ", grid,
                     "; give their grid as model.init_grid=[rows,columns].");
  }
  if (grid == own) return;
  graft::info("pos_embed is resized from a grid of ", grid, " to ", own);
  const Tensor rows = table.to(DType::f32);
  const Tensor picture = rows.slice(1, 1).transpose(1, 2).unflatten(2, {grid.rows, grid.columns});
  const Tensor resized = _upsample_bicubic2d_aa(picture, {own.rows, own.columns}, false, std::nullopt);
  table = graft::cat({rows.slice(1, 0, 1), resized.flatten(2).transpose(1, 2)}, 1);
}

void Network::adapt_head(vit::NamedTensors& tensors) const {
  const auto theirs = tensors.find("head.weight");
  if (theirs == tensors.end()) {
    graft::info("the weights are an encoder's, so the head is new and has yet to be trained");
  } else if (theirs->second.dim() == 2 && theirs->second.size(0) != architecture_.classes) {
    graft::warn("the weights' head has ", theirs->second.size(0), " classes and the model ",
                architecture_.classes,
                ", so the head is new and has yet to be trained; model.classes=", theirs->second.size(0),
                " would keep it.");
  } else {
    return;
  }
  // Nearly zero, so that its first gradients do not scramble the encoder.
  tensors["head.weight"] = graft::empty(head_.weight.shape()).normal_(0, 2e-5);
  tensors["head.bias"] = graft::zeros(architecture_.classes);
  if (!architecture_.mean_pooling) return;
  tensors.erase("norm.weight");
  tensors.erase("norm.bias");
  tensors.try_emplace("fc_norm.weight", norm_.weight);
  tensors.try_emplace("fc_norm.bias", norm_.bias);
}

}  // namespace averaging
