#include "autoencoders.h"

namespace vqgan {
namespace {

struct VqganNet {
  int64_t dim;
  Shape multipliers;
  int64_t blocks;
  int64_t z_channels;
  double dropout;

  static nn::GroupNorm norm(const Scope& scope, int64_t width) { return {scope, norm_groups, width, 1e-6}; }

  nn::Sequential::Layer residual(const Scope& scope, int64_t in, int64_t out) const {
    const Scope block = scope / "block";
    const nn::Sequential branch{
        norm(block / 0, in), nn::SiLU{},           same_conv(block / 2, in, out, 3), norm(block / 3, out),
        nn::SiLU{},          nn::Dropout{dropout}, same_conv(block / 6, out, out, 3)};
    nn::Sequential shortcut;
    if (in != out) shortcut.add(same_conv(scope / "shortcut", in, out, 1));
    return nn::Region([=](const Tensor& x) { return shortcut(x) + branch(x); });
  }

  /// One head over all positions.
  static nn::Sequential::Layer attention(const Scope& scope, int64_t width) {
    const nn::GroupNorm normalise(scope / "norm", norm_groups, width, 1e-5);
    const nn::Conv2d q = same_conv(scope / "q", width, width, 1);
    const nn::Conv2d k = same_conv(scope / "k", width, width, 1);
    const nn::Conv2d v = same_conv(scope / "v", width, width, 1);
    const nn::Conv2d project = same_conv(scope / "proj", width, width, 1);
    return nn::Region([=](const Tensor& x) {
      const auto rows = [](const Tensor& map) {
        return map.flatten(2).transpose(1, 2).contiguous().unsqueeze(1);
      };
      const Tensor u = normalise(x);
      const Tensor mixed = scaled_dot_product_attention(rows(q(u)), rows(k(u)), rows(v(u)));
      return x + project(mixed.reshape({x.size(0), x.size(2), x.size(3), width}).permute({0, 3, 1, 2}));
    });
  }

  /// Its padding is below and to the right only.
  static nn::Sequential::Layer halving(const Scope& scope, int64_t width) {
    const nn::Conv2d conv(scope / "conv", width, width, 3, {.stride = {2}});
    return [=](const Tensor& x) { return conv(pad(x, {0, 1, 0, 1})); };
  }

  static nn::Sequential::Layer doubling(const Scope& scope, int64_t width) {
    const nn::Conv2d conv = same_conv(scope / "conv", width, width, 3);
    return [=](const Tensor& x) { return conv(upsample_nearest2d(x, std::nullopt, {2.0, 2.0})); };
  }

  nn::Sequential stage(const Scope& scope, int64_t in, int64_t out, int64_t count, bool attends) const {
    nn::Sequential net;
    for (int64_t i = 0; i < count; ++i) {
      net.add(residual(scope / net.size(), i == 0 ? in : out, out));
      if (attends) net.add(attention(scope / net.size(), out));
    }
    return net;
  }

  nn::Sequential bottleneck(const Scope& side, int64_t width) const {
    const Scope scope = side / "bottleneck_block";
    return {residual(scope / 0, width, width), attention(scope / 1, width),
            residual(scope / 2, width, width)};
  }

  nn::Sequential encoder(const Scope& scope, int64_t channels) const {
    nn::Sequential net{same_conv(scope / "conv_in", channels, dim, 3)};
    int64_t width = dim;
    for (size_t i = 0; i < multipliers.size(); ++i) {
      const Scope here = scope / "down_blocks" / i;
      const bool coarsest = i + 1 == multipliers.size();
      const int64_t in = std::exchange(width, dim * multipliers[i]);
      nn::Sequential layers = stage(here, in, width, blocks, coarsest);
      if (!coarsest) layers.add(halving(here / layers.size(), width));
      net.add(layers);
    }
    net.add(bottleneck(scope, width));
    net.add(norm(scope / "out_block" / 0, width));
    net.add(nn::SiLU{});
    net.add(same_conv(scope / "out_block" / 2, width, z_channels, 3));
    return net;
  }

  /// All but the last layer.
  nn::Sequential decoder(const Scope& scope) const {
    int64_t width = dim * multipliers.back();
    // The quantizer leaves the channels last, which would carry on and slow every GroupNorm down.
    nn::Sequential net{[](const Tensor& x) { return x.contiguous(); },
                       same_conv(scope / "in_block", z_channels, width, 3), bottleneck(scope, width)};
    for (size_t i = 0; i < multipliers.size(); ++i) {
      const Scope here = scope / "up_blocks" / i;
      const size_t level = multipliers.size() - 1 - i;
      const int64_t in = std::exchange(width, dim * multipliers[level]);
      nn::Sequential layers = stage(here, in, width, blocks + 1, i == 0);
      if (level > 0) layers.add(doubling(here / layers.size(), width));
      net.add(layers);
    }
    net.add(norm(scope / "conv_out" / 0, width));
    net.add(nn::SiLU{});
    return net;
  }

  Autoencoder operator()(const Sides& sides, const Shape& image) const {
    Autoencoder made{.encoder = encoder(sides.encoder, image[0]),
                     .decoder = decoder(sides.decoder),
                     .width = z_channels,
                     .stride = int64_t{1} << (multipliers.size() - 1)};
    const nn::Conv2d last = same_conv(sides.decoder / "conv_out" / 2, dim * multipliers[0], image[0], 3);
    made.decoder.add(last);
    made.last_layer = last.weight;
    return made;
  }
};

}  // namespace

AutoencoderMaker vqgan_net(const Options& options) {
  VqganNet net{
      .dim = groupable(options.integer("autoencoder.dim", 128, channel_counts, "Channels next to the image."),
                       "autoencoder.dim"),
      .multipliers =
          options.integers("autoencoder.dim_mults", {1, 1, 2, 2, 4}, {1, 64},
                           "Each stage's width over dim; all stages but the last halve the image."),
      .blocks = options.integer("autoencoder.num_res_blocks", 2, {1, 64},
                                "Residual blocks in a stage of the encoder; the decoder has one more."),
      .z_channels =
          options.integer("autoencoder.z_channels", 256, channel_counts, "Channels next to the quantizer."),
      .dropout = options.real("autoencoder.dropout", 0, Range::fraction(), "Inside the residual blocks.")};
  if (net.multipliers.empty() || net.multipliers.size() > 16)
    throw InputError("model.autoencoder.dim_mults must list 1 to 16 stages, such as [1, 2, 2].");
  return net;
}

}  // namespace vqgan
