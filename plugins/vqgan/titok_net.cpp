#include "autoencoders.h"

namespace vqgan {
namespace {

struct TitokNet {
  int64_t patch;
  int64_t width;
  int64_t heads;
  int64_t depth;
  int64_t tokens;

  template <class Layer>
  static Layer initialised(Layer layer) {
    nn::normal_init(layer);
    return layer;
  }

  Tensor table(const Scope& scope, const char* name, int64_t rows) const {
    return scope.parameter(name, graft::empty({rows, width}).normal_(0, 0.02));
  }

  nn::Sequential::Layer block(const Scope& scope) const {
    const auto attend = [heads = heads](const Tensor& joined) {
      const std::vector<Tensor> qkv = joined.unflatten(2, {3, heads, -1}).permute({2, 0, 3, 1, 4}).unbind();
      return scaled_dot_product_attention(qkv[0], qkv[1], qkv[2]).transpose(1, 2).flatten(2);
    };
    const nn::Sequential attention{
        nn::LayerNorm(scope / "ln1", width),
        initialised(nn::Linear(scope / "attn" / "qkv", width, 3 * width, /*with_bias=*/false)), attend,
        initialised(nn::Linear(scope / "attn" / "out", width, width))};
    const nn::Sequential mlp{nn::LayerNorm(scope / "ln2", width),
                             initialised(nn::Linear(scope / "mlp" / 0, width, 4 * width)), nn::GELU{},
                             initialised(nn::Linear(scope / "mlp" / 2, 4 * width, width))};
    return nn::Region([=](const Tensor& x) {
      const Tensor y = x + attention(x);
      return y + mlp(y);
    });
  }

  /// [N, patches + tokens, width] -> the `count` outputs from `first` on.
  nn::Sequential transformer(const Scope& scope, int64_t first, int64_t count) const {
    nn::Sequential net{nn::LayerNorm(scope / "ln_pre", width)};
    for (int64_t i = 0; i < depth; ++i) net.add(block(scope / "blocks" / i));
    net.add([=](const Tensor& x) { return x.narrow(1, first, count); });
    net.add(nn::LayerNorm(scope / "ln_post", width));
    return net;
  }

  nn::Sequential encoder(const Scope& scope, int64_t channels, int64_t patches) const {
    const auto embed =
        initialised(nn::Conv2d(scope / "patch_embed", channels, width, patch, {.stride = {patch}}));
    const Tensor places = table(scope, "patch_pos_embed", patches);
    const Tensor latents = table(scope, "latent_token_embed", tokens);
    const auto sequence = [=](const Tensor& images) {
      return graft::cat(
          {embed(images).flatten(2).transpose(1, 2) + places, latents.expand({images.size(0), -1, -1})}, 1);
    };
    return {sequence, transformer(scope, patches, tokens),
            [](const Tensor& x) { return x.transpose(1, 2).unsqueeze(2); }};
  }

  /// All but the last layer.
  nn::Sequential decoder(const Scope& scope, int64_t channels, int64_t rows, int64_t columns) const {
    const Tensor mask = table(scope, "mask_embed", 1);
    const Tensor mask_places = table(scope, "mask_pos_embed", rows * columns);
    const Tensor places = table(scope, "pos_embed", tokens);
    const auto sequence = [=](const Tensor& features) {
      return graft::cat({(mask + mask_places).expand({features.size(0), -1, -1}),
                         features.flatten(2).transpose(1, 2) + places},
                        1);
    };
    const auto colours = initialised(nn::Conv2d(scope / "out" / 0, width, patch * patch * channels, 1));
    // A patch's values run by row, column and colour, which is not pixel_shuffle's order.
    const auto pixels = [=, patch = patch](const Tensor& x) {
      return linear(x, colours.weight.flatten(1), colours.bias)
          .view({-1, rows, columns, patch, patch, channels})
          .permute({0, 5, 1, 3, 2, 4})
          .reshape({-1, channels, rows * patch, columns * patch});
    };
    return {sequence, transformer(scope, 0, rows * columns), pixels};
  }

  Autoencoder operator()(const Sides& sides, const Shape& image) const {
    if (image[1] % patch != 0 || image[2] % patch != 0) {
      throw InputError("model.autoencoder.patch_size = ", patch, " does not divide the image size ", image[1],
                       "x", image[2], "; change it or data.train.size.");
    }
    const int64_t rows = image[1] / patch;
    const int64_t columns = image[2] / patch;
    const auto last = initialised(same_conv(sides.decoder / "out" / 2, image[0], image[0], 3));
    return {.encoder = encoder(sides.encoder, image[0], rows * columns),
            .decoder = {decoder(sides.decoder, image[0], rows, columns), last},
            .width = width,
            .last_layer = last.weight,
            .tokens = tokens};
  }
};

}  // namespace

AutoencoderMaker titok_net(const Options& options) {
  const TitokNet net{
      .patch = options.integer("autoencoder.patch_size", 16, {1, 1024}, "The side of a patch, in pixels."),
      .width = options.integer("autoencoder.embed_dim", 768, channel_counts, "The transformers' width."),
      .heads = options.integer("autoencoder.num_heads", 12, {1, 1024}, "Attention heads."),
      .depth = options.integer("autoencoder.num_layers", 12, {1, 1024}, "Blocks on each side."),
      .tokens = options.integer("autoencoder.num_tokens", 64, {1, 1 << 16}, "Tokens for an image.")};
  if (net.width % net.heads != 0) {
    throw InputError("model.autoencoder.num_heads = ", net.heads,
                     " must divide model.autoencoder.embed_dim = ", net.width, ".");
  }
  return net;
}

}  // namespace vqgan
