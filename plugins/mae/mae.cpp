// The masked autoencoder (He et al., arXiv:2111.06377): its options, its step and its samples.
#include <graft/cpp/vit_export.hpp>
#include <graft/graft.hpp>

#include "network.h"
#include "target.h"

namespace mae {
namespace {

using graft::Context;
using graft::DType;
using graft::InputError;
namespace vit = graft::vit;

void import_options(const graft::MapView& theirs, const graft::Map& own) {
  const vit::OptionImport from(theirs, own);
  if (!from.is({"mae", "averaging", "vit_mae", "vit"}) && !from.is_transformer()) return;
  from.take_sizes();
  from.take("decoder_width", "decoder_hidden_size");
  from.take("decoder_depth", "decoder_num_hidden_layers");
  from.take("decoder_heads", "decoder_num_attention_heads");
  from.take("decoder_mlp_ratio");
  from.take_ratio("decoder_mlp_ratio", "decoder_intermediate_size", "decoder_hidden_size");
  from.take("target");
  if (theirs.has("norm_pix_loss")) own.set("target", theirs.flag("norm_pix_loss") ? "patch_norm" : "plain");
  from.leave_free(theirs.flag("graft.init") ? std::vector<std::string>{"target"}
                                            : std::vector<std::string>());
}

/// A new run may start from a classifier's encoder.
void prepare_import(const graft::MapView& /*weights*/, const graft::Map& expected) {
  expected.set("new", std::vector<std::string>{"decoder_*", "mask_token"});
  expected.set("dropped", std::vector<std::string>{"head.*", "pooler.*"});
}

class Mae {
 public:
  explicit Mae(const graft::Spec& spec) : sizes_(spec.options()) {
    const graft::Options options = spec.options();
    sizes_.blocks.init = graft::nn::xavier_init;
    decoder_ = vit::read_stack(options, "decoder_",
                               {.width = 512,
                                .depth = 8,
                                .heads = 16,
                                .norm_eps = sizes_.blocks.norm_eps,
                                .init = sizes_.blocks.init});
    decoder_.mlp_ratio = options.real("decoder_mlp_ratio", sizes_.blocks.mlp_ratio,
                                      {0, 64, GRAFT_OPTION_ABOVE_MIN}, "By default, that of the encoder.");
    mask_ratio_ = options.real("mask_ratio", 0.75, {0, 1, GRAFT_OPTION_ABOVE_MIN | GRAFT_OPTION_BELOW_MAX},
                               "Share of the patches that are hidden.");
    const std::string target =
        options.choice("target", {"patch_norm", "channel_norm", "plain"},
                       "Predict patches that are standardised as a whole, by channel, or not at all.");
    if (target != "plain")
      target_ = target == "patch_norm" ? Target::Kind::patch_norm : Target::Kind::channel_norm;
    embedding_ = spec.sample_options().choice(
        "embedding", {"none", "mean", "class_token", "tokens"},
        "Also write the encoder's view of each whole image: the "
        "patches' mean, the class token, or all tokens. `graft predict` always does, by default the mean.");

    spec.slot("reconstruction", GRAFT_SLOT_PAIR, "Patches [B, L, P]; the weights pick the hidden ones.");
    spec.slot("pasted", GRAFT_SLOT_PAIR, "Images whose hidden patches are predicted, against the originals.");
    spec.defaults("losses.reconstruction", "{use: l2}");
    spec.defaults("optim.model",
                  "{use: adamw, lr: 1.5e-4, betas: [0.9, 0.95], weight_decay: 0.05,"
                  " groups: {no_decay: {max_rank: 1, weight_decay: 0}}}");
    spec.method("import_options", graft::Function(import_options));
    spec.method("prepare_import", graft::Function(prepare_import));
  }

  void build(const graft::Builder& builder) {
    patches_ = vit::Patches(builder.shape("image"), sizes_.patch);
    check_stack(sizes_.blocks, "");
    check_stack(decoder_, "decoder_");
    visible_count_ = static_cast<int64_t>(static_cast<double>(patches_.count()) * (1 - mask_ratio_));
    if (visible_count_ == 0 || visible_count_ == patches_.count()) {
      throw InputError("model.mask_ratio = ", mask_ratio_, " hides ", visible_count_ == 0 ? "all" : "none",
                       " of the ", patches_.count(), " patches; change it or model.patch_size.");
    }
    if ((target_ == Target::Kind::patch_norm && patches_.values() == 1) ||
        (target_ == Target::Kind::channel_norm && patches_.patch.area() == 1)) {
      throw InputError(
          "a patch of one pixel has no variance; raise model.patch_size or set model.target=plain.");
    }
    levels_ = Levels(builder.data(), patches_);
    network_ = Network(builder.network(), patches_, sizes_.blocks, decoder_);
  }

  void forward(const Context& context) const {
    const Tensor images = context.batch()["image"];
    const Guess guess = guess_hidden(context, images);
    context.publish("pred", guess.prediction);
    context.publish("mask", guess.hidden.squeeze(2));
    context.fill(
        "reconstruction",
        {{"prediction", guess.prediction}, {"target", guess.target.values()}, {"weights", guess.hidden}});
    if (context.wants("pasted"))
      context.fill("pasted", {{"prediction", patches_.join(guess.pasted())}, {"target", images}});
  }

  /// The masks do not depend on the step, so a run's pictures can be compared.
  void sample(const Context& context) const {
    const Guess guess = guess_hidden(context, context.input()["image"]);
    const Tensor original = levels_.to_pixels(guess.patches);
    const Tensor views =
        graft::stack({original, where(guess.hidden > 0, 0.5, original), levels_.to_pixels(guess.restored()),
                      levels_.to_pixels(guess.pasted())},
                     1);
    const auto across = std::max<int64_t>(1, std::llround(std::sqrt(static_cast<double>(views.size(0))) / 2));
    context.emit_images("reconstruction", patches_.join(views),
                        {.columns = across * views.size(1), .animate = true});
    if (embedding_ != "none") context.emit_tensor("embedding", embed(guess.patches));
  }

  void predict(const Context& context, const graft::Map& outputs) const {
    outputs.set("features", embed(patches_.cut(context.batch()["image"])));
  }

  void import_weights(const graft::MapView& foreign, const graft::Map& own) const {
    vit::NamedTensors tensors = vit::import_tensors(foreign);
    network_.adapt(tensors);
    for (const auto& [name, tensor] : tensors) own.set(name, tensor);
  }

  void export_folder(const graft::MapView& own, const graft::Map& foreign, const graft::Map& files) const {
    vit::require_squares(patches_, "transformers' ViTMAEForPreTraining");
    if (target_ == Target::Kind::channel_norm) {
      throw InputError(
          "transformers' ViTMAEForPreTraining lacks model.target=channel_norm. Export a .safetensors file "
          "instead.");
    }
    vit::HubConfig config =
        vit::encoder_config("ViTMAEForPreTraining", "vit_mae", own, patches_, sizes_.blocks);
    config.update(vit::stack_config(own, decoder_, "decoder_"));
    config.update({{"mask_ratio", mask_ratio_}, {"norm_pix_loss", target_ == Target::Kind::patch_norm}});
    vit::set_config(files, config);
    vit::export_tensors(own, foreign, "vit");
  }

 private:
  struct Guess {
    Tensor patches;     ///< [B, L, P]
    Tensor hidden;      ///< [B, L, 1]: 1 where the encoder did not see the patch.
    Tensor prediction;  ///< Of the target.
    Target target;

    Tensor restored() const { return target.restore(prediction.type_as(patches)); }
    Tensor pasted() const { return where(hidden > 0, restored(), patches); }
  };

  static void check_stack(const graft::nn::TransformerOptions& sizes, const char* prefix) {
    vit::check_stack(sizes, prefix);
    if (sizes.width % 4 != 0) {
      throw InputError("model.", prefix, "width is ", sizes.width,
                       ", but the table of sines and cosines needs a multiple of 4.");
    }
  }

  /// The patches that draw the least noise stay visible.
  Guess guess_hidden(const Context& context, const Tensor& images) const {
    const Tensor patches = patches_.cut(images);
    const Tensor noise = context.uniform("noise", {patches.size(0), patches_.count()});
    const Tensor visible = noise.argsort(1).narrow(1, 0, visible_count_);
    return {patches, ones_like(noise).scatter(1, visible, 0).unsqueeze(2),
            network_.decode(network_.encode(patches, visible), visible),
            Target(target_, patches, levels_, patches_.channels)};
  }

  Tensor embed(const Tensor& patches) const {
    const Tensor all = graft::arange(patches_.count()).expand({patches.size(0), -1});
    Tensor tokens = network_.encode(patches, all).to(DType::f32);
    if (embedding_ == "tokens") return tokens;
    return embedding_ == "class_token" ? tokens.select(1, 0) : tokens.slice(1, 1).mean(1);
  }

  vit::Sizes sizes_;
  graft::nn::TransformerOptions decoder_;
  double mask_ratio_ = 0;
  Target::Kind target_ = Target::Kind::plain;
  std::string embedding_;

  vit::Patches patches_;
  int64_t visible_count_ = 0;
  Levels levels_;
  Network network_;
};

}  // namespace

GRAFT_MODEL(mae, Mae, "Masked autoencoder: pre-trains a Vision Transformer without labels.");

}  // namespace mae
