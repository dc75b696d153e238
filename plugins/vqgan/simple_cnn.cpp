#include "autoencoders.h"

namespace vqgan {
namespace {

struct SimpleCnn {
  int64_t width;
  int64_t blocks;

  nn::Sequential residuals(const Scope& side) const {
    nn::Sequential net;
    for (int64_t i = 0; i < blocks; ++i) {
      const Scope scope = side / "resblocks" / i / "blocks";
      const nn::Sequential branch{same_conv(scope / 1, width, width, 3, /*bias=*/false), nn::ReLU{},
                                  same_conv(scope / 3, width, width, 1, /*bias=*/false)};
      // The skip starts after the ReLU: the published weights were trained that way.
      net.add(nn::ReLU{});
      net.add(nn::Region([=](const Tensor& x) { return x + branch(x); }));
    }
    return net;
  }

  Autoencoder operator()(const Sides& sides, const Shape& image) const {
    const nn::ConvOptions by_two{.stride = {2}, .padding = {1}};
    const nn::LeakyReLU leaky{0.01};
    const Scope down = sides.encoder / "downblocks";
    const Scope up = sides.decoder / "upblocks";
    const nn::ConvTranspose2d last(up / 5, width / 2, image[0], 4, by_two);
    // Without norms, this layout is the faster one. The decoder gets it from the quantizer.
    const auto channels_last = [](const Tensor& x) { return x.contiguous(graft::Format::channels_last); };
    return {.encoder = {channels_last, nn::Conv2d(down / 0, image[0], width / 2, 4, by_two), leaky,
                        nn::Conv2d(down / 2, width / 2, width, 4, by_two), leaky,
                        same_conv(down / 4, width, width, 3), residuals(sides.encoder)},
            .decoder = {residuals(sides.decoder), leaky, same_conv(up / 1, width, width, 3), leaky,
                        nn::ConvTranspose2d(up / 3, width, width / 2, 4, by_two), leaky, last, nn::Tanh{}},
            .width = width,
            .last_layer = last.weight,
            .stride = 4,
            .bounded = true};
  }
};

}  // namespace

AutoencoderMaker simple_cnn(const Options& options) {
  return SimpleCnn{
      .width = options.integer("autoencoder.hidden_dim", 256, {2, channel_counts.max},
                               "Channels at the coarsest scale."),
      .blocks = options.integer("autoencoder.num_res_blocks", 2, {0, 64}, "Residual blocks on each side.")};
}

}  // namespace vqgan
