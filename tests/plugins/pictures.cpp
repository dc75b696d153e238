// Models for testing the perceptual losses, and a tokenizer's methods.
#include <graft/graft.hpp>

namespace {

using namespace graft;

/// Its only parameter is the prediction, so `graft probe` shows a loss's gradient by its input.
struct Canvas {
  Tensor canvas;

  explicit Canvas(const Spec& spec) {
    spec.slot("picture", GRAFT_SLOT_PAIR, "The parameter against the images.");
  }

  void build(const Builder& builder) {
    Shape shape = builder.shape("image");
    shape.insert(shape.begin(), builder.data().integer("size"));
    canvas = builder.network().parameter("canvas", zeros(shape));
  }

  void forward(const Context& context) const {
    context.fill("picture", {{"prediction", canvas}, {"target", context.batch()["image"]}});
    if (context.batch().has("weights")) context.fill("picture", {{"weights", context.batch()["weights"]}});
  }
};

/// Learns to denoise the latents of a frozen tokenizer, and samples each way of decoding them.
struct Denoiser {
  std::string path;
  Map tokenizer;
  nn::Conv2d net;

  explicit Denoiser(const Spec& spec)
      : path(spec.options().path("tokenizer", false, "The tokenizer's run.")) {
    spec.slot("latent", GRAFT_SLOT_PAIR, "The denoised latents against the true ones.");
    spec.defaults("losses.latent", "{use: l2}");
  }

  void build(const Builder& builder) {
    tokenizer = builder.open_model(path);
    const int64_t width = tokenizer.function("encode")(zeros(builder.shape("image")).unsqueeze(0)).size(1);
    net = nn::Conv2d(builder.network(), width, width, 1);
  }

  void forward(const Context& context) const {
    const Tensor latent = tokenizer.function("encode")(context.batch()["image"]);
    if (latent.requires_grad()) throw Error("the tokenizer is not frozen");
    context.fill("latent",
                 {{"prediction", net(latent + context.normal("noise", latent.shape()))}, {"target", latent}});
  }

  void sample(const Context& context) const {
    const Map images;
    images.set("input", context.input()["image"]);
    const Map encoded = tokenizer.function("encode")(images);
    context.emit_images("decoded", (tokenizer.function("decode")(encoded["output"]) + 1) / 2);
    for (const std::string& key : encoded.keys()) {
      const Map code;
      code.set(key == "output" ? "input" : key, encoded[key]);
      context.emit_tensor(key.c_str(), tokenizer.function("decode")(code)["output"]);
    }
  }
};

}  // namespace

GRAFT_MODEL(canvas, Canvas, "A test model whose parameter is a picture.");
GRAFT_MODEL(denoiser, Denoiser, "A test model on a tokenizer's latents.");
