// DCGAN (Radford, Metz and Chintala, arXiv:1511.06434): its options, its step and its samples.
#include <graft/cpp/import.hpp>

#include <bit>

#include "networks.h"

namespace dcgan {
namespace {

using graft::Context;
using graft::InputError;
using graft::Range;
using graft::Tensor;

class Dcgan {
 public:
  explicit Dcgan(const graft::Spec& spec) {
    const graft::Options options = spec.options();
    original_ =
        options.choice("variant", {"standard", "original"},
                       "The networks of pytorch/examples, or those of jwkweon/gan-pytorch.") == "original";
    const int64_t width = original_ ? 128 : 64;
    const Range widths{1, 1 << 16};
    sizes_.latent = options.integer("latent_dim", 100, widths, "Length of z.");
    sizes_.generator_width =
        options.integer("generator_width", width, widths, "The generator's channels next to the image.");
    sizes_.discriminator_width = options.integer("discriminator_width", width, widths,
                                                 "The discriminator's channels next to the image.");

    spec.network("generator");
    spec.network("discriminator");
    // Two stages, so that the generator learns against the updated discriminator.
    for (const char* name : {"discriminator", "generator"}) {
      spec.stage(name);
      spec.phase(name, name);
      spec.defaults(graft::str("losses.", name), "{use: bce}");
      spec.defaults(graft::str("optim.", name), "{use: adam, lr: 2e-4, betas: [0.5, 0.999]}");
    }
    spec.slot("discriminator", GRAFT_SLOT_CRITIC, "Logits for real and generated images.", "discriminator");
    spec.slot("generator", GRAFT_SLOT_GENERATOR,
              "The updated discriminator's logits for the same generated images.", "generator");
    spec.method("import_options", graft::import_own_options("dcgan", {}));
  }

  void build(const graft::Builder& builder) {
    const graft::Shape image = builder.shape("image");
    if (image.size() != 3 || image[1] != image[2] || image[1] < 8 ||
        !std::has_single_bit(static_cast<uint64_t>(image[1]))) {
      throw InputError("it needs square images whose side is a power of two from 8 up, but they are ",
                       graft::to_string(image), "; set data.train.size to 32 or 64.");
    }
    check_range(builder.data());
    sizes_.channels = image[0];
    sizes_.side = image[1];
    networks_ = original_ ? original_networks(builder, sizes_) : standard_networks(builder, sizes_);
  }

  void forward(const Context& context) const {
    if (context.phase() == "discriminator") {
      forward_discriminator(context);
    } else if (context.wants("generator")) {
      const Tensor logits = critic(context.carried()["fake"]);
      context.fill("generator", {{"fake", logits}});
      report(context, "d_fake_after_update", logits);
    }
  }

  /// The draw does not depend on the step, so every grid of a run shows the same z.
  void sample(const Context& context) const {
    context.emit_images("grid", (generate(context) + 1) / 2, {.animate = true});
  }

 private:
  /// Real images that leave the range of tanh would let the discriminator win on range alone.
  static void check_range(const graft::MapView& data) {
    for (const char* key : {"mean", "std"}) {
      if (data.has(key) && !std::ranges::all_of(data.reals(key), [](double x) { return x == 0.5; })) {
        throw InputError("it generates images in [-1, 1], so data.train.", key, " must be 0.5.");
      }
    }
  }

  static void report(const Context& context, const char* name, const Tensor& logits) {
    const Tensor probability = logits.detach().to(graft::DType::f32).sigmoid();
    context.publish(name, probability);
    context.metric(name, probability);
  }

  Tensor generate(const Context& context) const {
    return networks_.generator(context.normal("noise", {context.batch_size(), sizes_.latent, 1, 1}));
  }

  Tensor critic(const Tensor& images) const { return networks_.discriminator(images).view(-1); }

  void forward_discriminator(const Context& context) const {
    const Tensor generated = generate(context);
    context.carried().set("fake", generated);
    context.publish("fake", generated);
    if (!context.wants("discriminator")) return;

    // Separate passes, real first: one joined batch would have other BatchNorm statistics.
    const Tensor real = context.batch()["image"];
    const Tensor fake = generated.detach();
    const Tensor real_logits = critic(real);
    const Tensor fake_logits = critic(fake);
    const auto callable = graft::Function::of_tensor([this](const Tensor& images) { return critic(images); });
    context.fill("discriminator", {{"real", real_logits},
                                   {"fake", fake_logits},
                                   {"real_input", real},
                                   {"fake_input", fake},
                                   {"critic", callable}});
    report(context, "d_real", real_logits);
    report(context, "d_fake", fake_logits);
  }

  bool original_ = false;
  Sizes sizes_{};
  Networks networks_;
};

}  // namespace

GRAFT_MODEL(dcgan, Dcgan, "Deep convolutional GAN for square images.");

}  // namespace dcgan
