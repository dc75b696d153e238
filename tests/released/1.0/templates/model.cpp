#include <graft/graft.hpp>

using namespace graft;

namespace {

struct Autoencoder {
  int64_t width;
  nn::Sequential net;

  // Reads options and declares the structure. It sees no data.
  explicit Autoencoder(const Spec& spec)
      : width(spec.options().integer("width", 16, Range::at_least(1), "Channels in the middle.")) {
    spec.slot("reconstruction", GRAFT_SLOT_PAIR, "The output against the input.");
    spec.defaults("losses.reconstruction", "{use: l2}");
  }

  // Makes the layers, to fit the data.
  void build(const Builder& builder) {
    const int64_t channels = builder.shape("image")[0];
    const Scope root = builder.network();
    const nn::ConvOptions halve{.stride = {2}, .padding = {1}};
    net = {nn::Conv2d(root / "encoder", channels, width, 4, halve), nn::SiLU{},
           nn::ConvTranspose2d(root / "decoder", width, channels, 4, halve)};
  }

  // Fills the slots. The config chooses the losses that read them.
  void forward(const Context& context) const {
    const Tensor image = context.batch()["image"];
    context.fill("reconstruction", {{"prediction", net(image)}, {"target", image}});
  }

  void sample(const Context& context) const {
    context.emit_images("reconstructions", (net(context.input()["image"]) + 1) / 2);
  }
};

}  // namespace

GRAFT_MODEL(my_plugin, Autoencoder, "Halves an image and doubles it again.");
