// VQGAN (Esser, Rombach and Ommer, arXiv:2012.09841) and its relatives: the slots, the step and validation.
#include <graft/cpp/import.hpp>
#include <graft/cpp/similarity.hpp>

#include "adaptive.h"
#include "discriminators.h"
#include "metrics.h"
#include "samples.h"

namespace vqgan {
namespace {

class Vqgan {
 public:
  explicit Vqgan(const graft::Spec& spec)
      : tokenizer_(spec.options()),
        make_discriminator_(read_discriminator(spec.options())),
        sampler_(spec.sample_options()) {
    // One stage: each network's loss sees the other as it was before the step.
    add_network(spec, "model");
    spec.slot("reconstruction", GRAFT_SLOT_PAIR, "The decoder's output against the image.");
    spec.slot("perceptual", GRAFT_SLOT_PAIR, "The same, for terms that the adaptive weight is to leave out.");
    spec.defaults("losses.reconstruction", "{use: l2}");
    add_quantizer_slots(spec);
    if (make_discriminator_) add_adversary(spec);
    spec.term_options().flag(
        "adaptive", false,
        "Scale this adversarial term so that it pulls as hard as the reconstruction's terms.");
    spec.method("encode", graft::Function(
                              [this](const graft::MapView& in, const graft::Map& out) { encode(in, out); }));
    spec.method("decode", graft::Function(
                              [this](const graft::MapView& in, const graft::Map& out) { decode(in, out); }));
    spec.method("import_options",
                graft::import_own_options("vqgan", {.binding = {"autoencoder.num_heads", "quantizer.use",
                                                                "quantizer.levels", "quantizer.l2_normalize"},
                                                    .training = {"autoencoder.dropout", "quantizer.ema_decay",
                                                                 "quantizer.entropy_temperature"}}));
  }

  void build(const graft::Builder& builder) {
    const Shape image = builder.shape("image");
    if (image.size() != 3 || std::ranges::min(image) < 1) {
      throw InputError("it needs images [C, H, W] of one size, but they are ", graft::to_string(image),
                       "; set data.train.size.");
    }
    scale_ = graft::PixelScale(builder.data());
    tokenizer_.build(builder.network("model"), image);
    if (tokenizer_.autoencoder().bounded &&
        scale_.from_pixels(graft::arange(2).view({2, 1, 1, 1})).abs().max().item() > 1.001) {
      throw InputError(
          "simple_cnn makes images in [-1, 1], which the data leaves; set data.train.mean and std to 0.5.");
    }
    if (make_discriminator_) discriminator_ = make_discriminator_(builder.network("discriminator"), image);
  }

  void forward(const Context& context) const {
    if (context.phase() == "model") {
      forward_model(context);
    } else if (context.wants("discriminator")) {
      forward_discriminator(context);
    }
  }

  Tensor loss(const Context& context, const std::vector<graft::Term>& terms) const {
    return adaptive_sum(context, terms, context.carried()["reconstruction"],
                        tokenizer_.autoencoder().last_layer);
  }

  void after_update(const Context& context) const { tokenizer_.quantizer().after_update(context); }

  void evaluate(const Context& context) const {
    const graft::Autocast exact(false);
    const Tensor real = scale_.to_pixels(context.batch()["image"]);
    const Tensor made = scale_.to_pixels(context.carried()["reconstruction"]).clamp(0, 1);
    context.metric("psnr", psnr(made, real), GRAFT_METRIC_HIGHER_IS_BETTER);
    if (std::min(real.size(2), real.size(3)) >= graft::usual_ssim_window)
      context.metric("ssim", structural_similarity(made, real), GRAFT_METRIC_HIGHER_IS_BETTER);
    context.metric("code_counts", context.carried()["code_counts"], GRAFT_METRIC_TOTAL);
  }

  static void summarize(const Context& context) {
    const Tensor counts = context.batch().find("code_counts");
    if (!counts.defined()) return;
    context.metric("codebook_usage", counts > 0, GRAFT_METRIC_HIGHER_IS_BETTER);
    context.metric("perplexity", perplexity(counts), GRAFT_METRIC_HIGHER_IS_BETTER);
  }

  void sample(const Context& context) const { sampler_(context, tokenizer_, scale_); }

  void predict(const Context& context, const graft::Map& outputs) const {
    const Tensor images = context.batch().find("image");
    if (!images.defined()) throw InputError("it encodes pictures, but the input has no field 'image'.");
    outputs.set("tokens", tokenizer_.encode(images).tokens);
  }

 private:
  static void add_network(const graft::Spec& spec, const char* name) {
    spec.network(name);
    spec.phase(name, name);
    spec.defaults(graft::str("optim.", name), "{use: adam, lr: 1e-4, betas: [0.9, 0.95]}");
  }

  static void add_adversary(const graft::Spec& spec) {
    add_network(spec, "discriminator");
    spec.slot("adversarial", GRAFT_SLOT_GENERATOR, "The discriminator's logits for the reconstructions.");
    spec.slot("discriminator", GRAFT_SLOT_CRITIC, "Logits for the images and their reconstructions.",
              "discriminator");
    spec.defaults("losses.adversarial", "{use: hinge, weight: 0.1}");
    spec.defaults("losses.discriminator", "{use: hinge}");
  }

  void add_quantizer_slots(const graft::Spec& spec) const {
    const Quantizer::Traits& traits = tokenizer_.quantizer().traits();
    if (traits.commits) {
      spec.slot("commitment", GRAFT_SLOT_VALUE, "The squared error that draws the latents to their codes.");
      spec.defaults("losses.commitment", "{use: value, weight: 0.25}");
    }
    if (traits.trains_codes) {
      spec.slot("codebook", GRAFT_SLOT_VALUE, "The squared error that draws the codes to their latents.");
      spec.defaults("losses.codebook", "{use: value}");
    }
    if (traits.has_entropy)
      spec.slot("entropy", GRAFT_SLOT_VALUE, "Low when each choice is sure and all codes are used.");
    if (traits.needs_entropy) spec.defaults("losses.entropy", "{use: value, weight: 0.1}");
  }

  void forward_quantizer(const Context& context, const Encoded& encoded) const {
    const graft::Autocast exact(false);
    Quantizer& quantizer = tokenizer_.quantizer();
    const Tensor& z = encoded.vectors;
    if (context.wants("commitment"))
      context.fill("commitment", {{"value", mse_loss(z, encoded.choice.codes.detach())}});
    if (context.wants("codebook"))
      context.fill("codebook", {{"value", quantizer.codebook_loss(z, encoded.choice)}});
    if (context.wants("entropy")) context.fill("entropy", {{"value", quantizer.entropy(z)}});

    const Tensor counts = count_codes(encoded.tokens, quantizer.traits().size);
    if (!context.training()) {
      context.carried().set("code_counts", counts);
      return;
    }
    quantizer.observe(z, encoded.choice.indices);
    const Tensor spread = perplexity(counts);
    context.metric("perplexity", spread);
    context.publish("perplexity", spread);
  }

  void forward_model(const Context& context) const {
    const Tensor images = context.batch()["image"];
    const Encoded encoded = tokenizer_.encode(images);
    forward_quantizer(context, encoded);
    const Tensor reconstruction = tokenizer_.decode(encoded.quantized);
    context.carried().set("reconstruction", reconstruction);
    for (const char* slot : {"reconstruction", "perceptual"})
      context.fill(slot, {{"prediction", reconstruction}, {"target", images}});
    if (context.wants("adversarial")) context.fill("adversarial", {{"fake", discriminator_(reconstruction)}});

    context.publish("latent", encoded.latent);
    context.publish("quantized", encoded.quantized);
    context.publish("indices", encoded.tokens);
    context.publish("reconstruction", reconstruction);
  }

  void forward_discriminator(const Context& context) const {
    // BatchNorm must not see the two kinds together, and its running statistics depend on the order.
    const Tensor reconstruction = context.carried()["reconstruction"].detach();
    const Tensor images = context.batch()["image"];
    const Tensor fake = discriminator_(reconstruction);
    const Tensor real = discriminator_(images);
    context.fill("discriminator", {{"fake", fake},
                                   {"real", real},
                                   {"fake_input", reconstruction},
                                   {"real_input", images},
                                   {"critic", graft::Function::of_tensor(discriminator_)}});
    for (const auto& [name, logits] : {std::pair{"logits_fake", fake}, std::pair{"logits_real", real}}) {
      context.metric(name, logits);
      context.publish(name, logits);
    }
  }

  /// "input": images -> "output": latents before the quantizer; "quantized"; "tokens"
  void encode(const graft::MapView& in, const graft::Map& out) const {
    const Encoded encoded = tokenizer_.encode(in["input"]);
    out.set("output", encoded.latent);
    out.set("quantized", encoded.quantized);
    out.set("tokens", encoded.tokens);
  }

  /// "tokens", "quantized", or "input": latents that are quantized first -> "output": images
  void decode(const graft::MapView& in, const graft::Map& out) const {
    Tensor quantized = in.has("tokens") ? tokenizer_.look_up(in["tokens"]) : in.find("quantized");
    if (!quantized.defined()) quantized = tokenizer_.quantize(in["input"]).quantized;
    out.set("output", tokenizer_.decode(quantized));
  }

  Tokenizer tokenizer_;
  DiscriminatorMaker make_discriminator_;
  Sampler sampler_;
  nn::Sequential discriminator_;
  graft::PixelScale scale_;
};

}  // namespace

GRAFT_MODEL(vqgan, Vqgan,
            "Image tokenizer: an autoencoder with a discrete code, and optionally a discriminator.");

}  // namespace vqgan
