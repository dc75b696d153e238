// Self-distillation after DINO (Caron et al., arXiv:2104.14294): from one view of a picture, the network
// learns to predict what its own moving average makes of another.
#include <graft/cpp/image.hpp>
#include <graft/cpp/vit.hpp>
#include <graft/graft.hpp>

using namespace graft;

namespace {

class SelfDistillation {
 public:
  explicit SelfDistillation(const Spec& spec) {
    const Options options = spec.options();
    patch_ = vit::read_extent(options, "patch_size", 7, "A patch's side, or [height, width].");
    sizes_ = vit::read_stack(options, "", {.width = 64, .depth = 3, .heads = 4});
    prototypes_ = options.integer("prototypes", 128, Range::at_least(2), "The classes that it makes up.");
    sharpness_ = options.real("teacher_temperature", 0.04, Range::positive(), "The student's is 0.1.");

    // The labels train only the probe, which shows what the features are worth.
    for (const char* name : {"student", "probe"}) {
      spec.network(name);
      spec.slot(name, GRAFT_SLOT_CLASSIFICATION,
                "Its logits; the student's labels are the teacher's probabilities.", name);
      spec.defaults(str("losses.", name), "{use: cross_entropy}");
    }
    spec.defaults("optim.student", "{use: adamw, ema: {decay: 0.99}}");  // This average is the teacher.
    spec.defaults("optim.probe", "{lr: 3e-3}");
  }

  void build(const Builder& builder) {
    vit::check_stack(sizes_, "");
    const Scope root = builder.network("student");
    const vit::Patches patches(builder.shape("view1"), patch_);
    const Tensor positions =
        root.parameter("pos_embed", empty({1, patches.count(), sizes_.width}).normal_(0, 0.2));
    scale_ = PixelScale(builder.data());
    encoder_ = {[patches](const Tensor& images) { return patches.cut(images); },
                vit::PatchEmbedding(root / "patch_embed", patches, sizes_.width),
                [positions](const Tensor& tokens) { return tokens + positions; },
                nn::Transformer(root / "blocks", sizes_),
                [](const Tensor& tokens) { return tokens.mean(1); },
                nn::LayerNorm(root / "norm", sizes_.width)};
    hidden_ = {nn::Linear(root / "head" / 0, sizes_.width, 4 * sizes_.width), nn::GELU{},
               nn::Linear(root / "head" / 2, 4 * sizes_.width, sizes_.width)};
    directions_ = root.parameter("prototypes", empty({prototypes_, sizes_.width}).normal_());
    centre_ = root.buffer("centre", zeros(prototypes_));
    step_mean_ = root.transient().buffer("step_mean", zeros(prototypes_));
    probe_ = nn::Linear(builder.network("probe"), sizes_.width, std::ssize(builder.data().texts("classes")));
  }

  void forward(const Context& context) const {
    if (context.phase() == "student") {
      distil(context);
      return;
    }
    const Tensor features =
        context.training() ? context.carried()["features"] : encoder_(context.batch()["image"]);
    const Tensor logits = probe_(features);
    context.metric("top1", logits.argmax(1) == context.batch()["label"], GRAFT_METRIC_HIGHER_IS_BETTER);
    context.fill("probe", {{"logits", logits}, {"labels", context.batch()["label"]}});
  }

  /// The centre follows the teacher's mean over the whole batch, so that no prototype takes all pictures.
  void after_update(const Context& context) const {
    context.all_reduce(step_mean_);
    centre_.lerp_(step_mean_, 0.1);
    step_mean_.zero_();
  }

  /// The pictures in the order of their prototypes.
  void sample(const Context& context) const {
    const Tensor images = context.input()["image"];
    const Tensor order = (cosines(encoder_(images)) - centre_).argmax(1).argsort();
    context.emit_images("by_prototype", scale_.to_pixels(images.index_select(0, order)));
  }

 private:
  Tensor cosines(const Tensor& features) const {
    const auto unit = [](const Tensor& rows) {
      return rows / linalg_vector_norm(rows, 2, 1, true).clamp_min(1e-6);
    };
    const Tensor projected = hidden_(features).to(DType::f32);
    const Autocast exact(false);
    return linear(unit(projected), unit(directions_));
  }

  void distil(const Context& context) const {
    const int64_t count = context.batch_size();
    const Tensor views =
        scale_.from_pixels(cat({context.batch()["view1"], context.batch()["view2"]}) / 255.0);
    const Tensor taught =
        context.as_teacher("student", [this](const Tensor& x) { return cosines(encoder_(x)); }, views);
    if (context.training()) step_mean_.add_(taught.mean(0), context.share());
    const Tensor targets = softmax((taught - centre_) / sharpness_, 1);

    const Tensor features = encoder_(views);
    context.carried().set("features", features.narrow(0, 0, count).detach());
    context.fill("student", {{"logits", cosines(features) / 0.1}, {"labels", targets.roll(count, 0)}});
    context.metric("teacher_entropy", -xlogy(targets, targets).sum(1));
  }

  vit::Extent patch_;
  nn::TransformerOptions sizes_;
  int64_t prototypes_;
  double sharpness_;
  PixelScale scale_;
  nn::Sequential encoder_;
  nn::Sequential hidden_;
  Tensor directions_;
  Tensor centre_;
  Tensor step_mean_;
  nn::Linear probe_;
};

}  // namespace

GRAFT_MODEL(self_distillation, SelfDistillation, "Learns features from its own moving average.");
