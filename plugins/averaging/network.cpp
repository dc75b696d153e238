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

void Network::adapt(vit::NamedTensors& tensors, const Import& import,
                    const std::vector<std::string>& names) const {
  if (!tensors.contains("pos_embed") || !tensors.contains("patch_embed.proj.weight")) return;
  if (tensors.contains("fc_norm.weight") && !architecture_.mean_pooling) {
    throw InputError(
        "the weights have fc_norm, so they were trained with mean pooling; set model.pooling=mean.");
  }
  adapt_channels(tensors["patch_embed.proj.weight"]);
  adapt_positions(tensors["pos_embed"], import.grid);
  if (!import.fresh)
    check_head(tensors.contains("head.weight") ? tensors["head.weight"] : Tensor(), import, names);
  adapt_head(tensors, import);
  std::erase_if(tensors, [&](const auto& entry) {
    return entry.first.starts_with("pooler.") ||
           (import.fresh && (entry.first == "mask_token" || entry.first.starts_with("decoder_")));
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

/// Without training, a head must be there for every class.
void Network::check_head(const Tensor& weight, const Import& import,
                         const std::vector<std::string>& names) const {
  if (!weight.defined()) {
    throw InputError(
        "the weights have no head (head.weight is missing), so they cannot classify; fine-tune "
        "them first, with init.");
  }
  if (const auto lacking = std::ranges::find(import.rows, -1); lacking != import.rows.end()) {
    throw InputError("the weights were not trained on the class '",
                     names.at(static_cast<size_t>(lacking - import.rows.begin())), "'; theirs begin with '",
                     import.classes.front(),
                     "'. If the data has the same classes in the same order under other ",
                     "names, add allow_mismatch=classes.");
  }
  if (import.rows.empty() && weight.dim() == 2 && weight.size(0) != architecture_.classes) {
    throw InputError("the weights' head has ", weight.size(0), " classes without names, and the model ",
                     architecture_.classes,
                     "; list the head's in model.class_names, or set model.classes=", weight.size(0), '.');
  }
}

void Network::adapt_head(vit::NamedTensors& tensors, const Import& import) const {
  const auto find = [&](const char* name) { return tensors.contains(name) ? tensors[name] : Tensor(); };
  const Tensor weight = find("head.weight");
  const Tensor bias = find("head.bias");
  const int64_t width = head_.weight.size(1);
  if (weight.defined() != bias.defined()) return;  // The host says what is missing or misshapen.
  if (weight.defined()) {
    const int64_t count = weight.dim() == 2 ? weight.size(0) : -1;
    if (weight.shape() != graft::Shape{count, width} || bias.shape() != graft::Shape{count}) return;
    if (import.rows.empty() && count == architecture_.classes) return;
    if (!import.rows.empty() && count < std::ssize(import.classes)) {
      throw InputError("the weights' head has ", count, " classes, but their description names ",
                       import.classes.size(), '.');
    }
  }
  // Nearly zero, so that its first gradients do not scramble the encoder.
  tensors["head.weight"] = graft::empty(head_.weight.shape()).normal_(0, 2e-5);
  tensors["head.bias"] = graft::zeros(architecture_.classes);
  int64_t kept = 0;
  for (int64_t place = 0; const int64_t row : import.rows) {
    if (row >= 0 && weight.defined()) {
      tensors["head.weight"][place].copy_(weight[row]);
      tensors["head.bias"][place].copy_(bias[row]);
      ++kept;
    }
    ++place;
  }
  if (kept > 0) {
    graft::info("the head keeps the rows of ", kept, " of its ", architecture_.classes, " classes, by name");
    return;
  }
  graft::info(weight.defined() ? "the weights' head is for other classes" : "the weights are an encoder's",
              ", so the head is new and has yet to be trained");
  if (!architecture_.mean_pooling) return;
  tensors.erase("norm.weight");
  tensors.erase("norm.bias");
  tensors.try_emplace("fc_norm.weight", norm_.weight);
  tensors.try_emplace("fc_norm.bias", norm_.bias);
}

}  // namespace averaging
