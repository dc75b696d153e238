#include <graft/torch.hpp>
#include <torch/nn/modules/conv.h>

namespace {

// An ordinary module, which knows nothing of graft.
struct Net : torch::nn::Module {
  torch::nn::Conv2d encoder;
  torch::nn::ConvTranspose2d decoder;

  Net(int64_t channels, int64_t width)
      : encoder(torch::nn::Conv2dOptions(channels, width, 4).stride(2).padding(1)),
        decoder(torch::nn::ConvTranspose2dOptions(width, channels, 4).stride(2).padding(1)) {
    register_module("encoder", encoder);
    register_module("decoder", decoder);
  }

  torch::Tensor forward(const torch::Tensor& image) { return decoder(torch::silu(encoder(image))); }
};

// What makes it a plugin.
struct Autoencoder {
  int64_t width;
  graft::Native<Net> net;

  explicit Autoencoder(const graft::Spec& spec)
      : width(spec.options().integer("width", 16, graft::Range::at_least(1), "Channels in the middle.")) {
    spec.slot("reconstruction", GRAFT_SLOT_PAIR, "The output against the input.");
    spec.defaults("losses.reconstruction", "{use: l2}");
  }

  void build(const graft::Builder& builder) {
    net = graft::Native<Net>(builder.network(), builder.shape("image")[0], width);
  }

  void forward(const graft::Context& context) const {
    const graft::Tensor image = context.batch()["image"];
    context.fill("reconstruction", {{"prediction", net(image)}, {"target", image}});
  }

  void sample(const graft::Context& context) const {
    context.emit_images("reconstructions", (net(context.input()["image"]) + 1) / 2);
  }
};

}  // namespace

GRAFT_MODEL(my_plugin, Autoencoder, "Halves an image and doubles it again.");
