#include "network.h"

namespace mae {
namespace {

using graft::DType;
namespace nn = graft::nn;
namespace vit = graft::vit;

/// [1, 1 + L, width]: zeros for the class token, then sines and cosines of each patch's column and row.
Tensor position_table(vit::Extent grid, int64_t width) {
  const int64_t waves = width / 4;
  const Tensor frequencies = graft::pow(10000, -graft::arange(waves, DType::f64) / waves);
  const Tensor places = graft::arange(grid.area());
  const Tensor column = outer((places % grid.columns).to(DType::f64), frequencies);
  const Tensor row = outer(floor_divide(places, grid.columns).to(DType::f64), frequencies);
  const Tensor table = graft::cat({sin(column), cos(column), sin(row), cos(row)}, 1);
  return pad(table, {0, 0, 1, 0}).unsqueeze(0).to(DType::f32);
}

Tensor new_token(int64_t width) { return graft::empty({1, 1, width}).normal_(0, 0.02); }

/// places [B, K] -> an index of whole rows of `width` numbers.
Tensor rows_at(const Tensor& places, int64_t width) { return places.unsqueeze(2).expand({-1, -1, width}); }

}  // namespace

Network::Network(const graft::Scope& root, const vit::Patches& patches, const nn::TransformerOptions& encoder,
                 const nn::TransformerOptions& decoder)
    : class_token_(root.parameter("cls_token", new_token(encoder.width))),
      positions_(root.frozen().parameter("pos_embed", position_table(patches.grid, encoder.width))),
      embed_(root / "patch_embed", patches, encoder.width),
      blocks_(root / "blocks", encoder),
      norm_(root / "norm", encoder.width, encoder.norm_eps),
      decoder_embed_(decoder.linear(root / "decoder_embed", encoder.width, decoder.width)),
      mask_token_(root.parameter("mask_token", new_token(decoder.width))),
      decoder_positions_(
          root.frozen().parameter("decoder_pos_embed", position_table(patches.grid, decoder.width))),
      decoder_blocks_(root / "decoder_blocks", decoder),
      decoder_norm_(root / "decoder_norm", decoder.width, decoder.norm_eps),
      predict_(decoder.linear(root / "decoder_pred", decoder.width, patches.values())) {
  nn::Affine without_bias;  // The bias stays a convolution's.
  without_bias.weight = embed_.weight;
  encoder.init(without_bias);
}

Tensor Network::encode(const Tensor& patches, const Tensor& visible) const {
  const Tensor table = positions_[0];
  const Tensor tokens =
      embed_(patches.gather(1, rows_at(visible, patches.size(2)))) + embedding(table, visible + 1);
  const Tensor first = (class_token_ + table[0]).expand({tokens.size(0), -1, -1});
  return norm_(blocks_(graft::cat({first, tokens}, 1)));
}

Tensor Network::decode(const Tensor& tokens, const Tensor& visible) const {
  const Tensor known = decoder_embed_(tokens).type_as(mask_token_);
  const Tensor places = pad(visible + 1, {1, 0});  // The class token stays in front.
  const Tensor all = mask_token_.expand({tokens.size(0), decoder_positions_.size(1), -1})
                         .scatter(1, rows_at(places, known.size(2)), known);
  return predict_(decoder_norm_(decoder_blocks_(all + decoder_positions_).slice(1, 1)));
}

void Network::adapt(vit::NamedTensors& tensors) const {
  for (const auto& [name, own] :
       {std::pair{"pos_embed", positions_}, std::pair{"decoder_pos_embed", decoder_positions_}}) {
    const auto found = tensors.find(name);
    if (found == tensors.end() || found->second.dim() != 3 || found->second.size(1) == own.size(1)) continue;
    graft::info(name, " is computed anew, for ", own.size(1) - 1, " patches instead of ",
                found->second.size(1) - 1);
    found->second = own;
  }
}

}  // namespace mae
