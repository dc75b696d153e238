// WGAN-GP (Gulrajani et al., arXiv:1704.00028): two networks, and the order in which they learn.
#include <graft/cpp/image.hpp>
#include <graft/graft.hpp>

using namespace graft;

namespace {

/// z [N, latent] -> images [N, C, H, W] in [−1, 1]
nn::Sequential make_generator(const Scope& scope, int64_t latent, int64_t width, const Shape& image) {
  const Shape seed{4 * width, image[1] / 8, image[2] / 8};
  const nn::ConvOptions twice{.stride = {2}, .padding = {1}, .bias = false};
  return {nn::Linear(scope / "project", latent, seed[0] * seed[1] * seed[2]),
          [seed](const Tensor& x) { return x.unflatten(1, seed); },
          nn::ReLU{},
          nn::ConvTranspose2d(scope / "up1", 4 * width, 2 * width, 4, twice),
          nn::BatchNorm(scope / "norm1", 2 * width),
          nn::ReLU{},
          nn::ConvTranspose2d(scope / "up2", 2 * width, width, 4, twice),
          nn::BatchNorm(scope / "norm2", width),
          nn::ReLU{},
          nn::ConvTranspose2d(scope / "up3", width, image[0], 4, {.stride = {2}, .padding = {1}}),
          nn::Tanh{}};
}

/// images [N, C, H, W] -> scores [N, 1]. It has no BatchNorm: the penalty is on each image's own gradient.
nn::Sequential make_critic(const Scope& scope, int64_t width, const Shape& image) {
  const nn::ConvOptions halve{.stride = {2}, .padding = {1}};
  const nn::LeakyReLU leaky{0.2};
  return {nn::Conv2d(scope / "down1", image[0], width, 4, halve),
          leaky,
          nn::Conv2d(scope / "down2", width, 2 * width, 4, halve),
          leaky,
          nn::Conv2d(scope / "down3", 2 * width, 4 * width, 4, halve),
          leaky,
          [](const Tensor& x) { return x.flatten(1); },
          nn::Linear(scope / "score", 4 * width * (image[1] / 8) * (image[2] / 8), 1, /*with_bias=*/false)};
}

class WganGp {
 public:
  explicit WganGp(const Spec& spec) {
    const Options options = spec.options();
    latent_ = options.integer("latent_dim", 128, Range::at_least(1), "Length of z.");
    width_ =
        options.integer("width", 64, Range::at_least(1), "Channels next to the image, in both networks.");

    // A step is five updates of the critic, each on a fresh batch, and then one of the generator.
    spec.network("generator");
    spec.network("critic");
    spec.stage("critic", options.integer("critic_updates", 5, {1, 100}, "For each one of the generator."));
    spec.phase("critic", "critic");
    spec.stage("generator");
    spec.phase("generator", "generator");

    spec.slot("critic", GRAFT_SLOT_CRITIC, "Real and generated images, with their scores.", "critic");
    spec.slot("generator", GRAFT_SLOT_GENERATOR, "The scores of other generated images.", "generator");
    spec.defaults("losses.critic", "{use: wasserstein}");
    spec.defaults("losses.penalty", "{use: gradient_penalty, slot: critic, weight: 10}");
    spec.defaults("losses.generator", "{use: wasserstein}");
    for (const char* optimizer : {"optim.generator", "optim.critic"})
      spec.defaults(optimizer, "{use: adam, lr: 1e-4, betas: [0, 0.9]}");
  }

  void build(const Builder& builder) {
    const Shape image = builder.shape("image");
    if (image.size() != 3 || image[1] % 8 != 0 || image[2] % 8 != 0) {
      throw InputError("it needs images whose sides are multiples of 8, but they are ", to_string(image),
                       "; set data.train.size.");
    }
    scale_ = PixelScale(builder.data());
    generator_ = make_generator(builder.network("generator"), latent_, width_, image);
    critic_ = make_critic(builder.network("critic"), width_, image);
  }

  void forward(const Context& context) const {
    if (context.wants("critic")) fill_critic(context);
    if (context.wants("generator")) context.fill("generator", {{"fake", critic_(generate(context, "z"))}});
  }

  void sample(const Context& context) const {
    context.emit_images("grid", (generate(context, "z") + 1) / 2, {.animate = true});
  }

 private:
  /// Draws of different names are independent, and each update gets new ones.
  Tensor generate(const Context& context, const char* draw) const {
    return generator_(context.normal(draw, {context.batch_size(), latent_}));
  }

  void fill_critic(const Context& context) const {
    const Tensor real = scale_.to_centred(context.batch()["image"]);
    const Tensor fake = [&] {
      const GradMode off(false);
      return generate(context, "critic_z");
    }();
    // With the inputs and the critic itself in the slot, a loss can try the critic anywhere.
    context.fill("critic", {{"real", critic_(real)},
                            {"fake", critic_(fake)},
                            {"real_input", real},
                            {"fake_input", fake},
                            {"critic", Function::of_tensor(critic_)}});
  }

  int64_t latent_;
  int64_t width_;
  PixelScale scale_;
  nn::Sequential generator_;
  nn::Sequential critic_;
};

}  // namespace

GRAFT_MODEL(wgan_gp, WganGp, "Wasserstein GAN with a gradient penalty.");
