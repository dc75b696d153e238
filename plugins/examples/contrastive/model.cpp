// Contrastive learning after SimCLR (Chen et al., arXiv:2002.05709): each view of a picture must pick out the
// other view of it among those of all ranks.
#include <graft/cpp/image.hpp>
#include <graft/graft.hpp>

using namespace graft;

namespace {

/// images [N, C, H, W] -> features [N, 4·width]
nn::Sequential make_encoder(const Scope& scope, int64_t channels, int64_t width) {
  nn::Sequential net;
  for (const int64_t out : {width, 2 * width, 4 * width, 4 * width}) {
    const Scope block = scope / net.size();
    const nn::ConvOptions options{.stride = {net.size() < 3 ? 2 : 1}, .padding = {1}, .bias = false};
    net.add(
        nn::Region(nn::Sequential{nn::Conv2d(block / "conv", std::exchange(channels, out), out, 3, options),
                                  nn::BatchNorm(block / "norm", out), nn::SiLU{}}));
  }
  net.add([](const Tensor& x) { return x.mean({2, 3}); });
  return net;
}

Tensor unit_rows(const Tensor& x) {
  const Tensor wide = x.to(DType::f32);
  return wide * rsqrt(square(wide).sum(-1, true) + 1e-12);
}

class Contrastive {
 public:
  explicit Contrastive(const Spec& spec)
      : width_(spec.options().integer("width", 32, Range::at_least(1), "Channels next to the image.")),
        temperature_(spec.options().real("temperature", 0.2, Range::positive(), "Divides the cosines.")) {
    // The labels train only the probe, which shows what the features are worth.
    spec.network("model");
    spec.network("probe");
    spec.slot("match", GRAFT_SLOT_CLASSIFICATION, "Each view against the other views of all ranks.", "model");
    spec.slot("probe", GRAFT_SLOT_CLASSIFICATION, "A linear classifier of the features.", "probe");
    for (const char* term : {"losses.match", "losses.probe"}) spec.defaults(term, "{use: cross_entropy}");
    spec.defaults("optim.probe", "{lr: 1e-2}");
  }

  void build(const Builder& builder) {
    const Scope root = builder.network("model");
    scale_ = PixelScale(builder.data());
    encoder_ = make_encoder(root / "encoder", builder.shape("view1")[0], width_);
    head_ = {nn::Linear(root / "head" / 0, 4 * width_, 4 * width_), nn::SiLU{},
             nn::Linear(root / "head" / 2, 4 * width_, 2 * width_)};
    probe_ = nn::Linear(builder.network("probe"), 4 * width_, std::ssize(builder.data().texts("classes")));
  }

  void forward(const Context& context) const {
    if (context.phase() == "model") {
      match_views(context);
      return;
    }
    const Tensor logits =
        probe_(context.training() ? context.carried()["features"] : encoder_(context.batch()["image"]));
    context.fill("probe", {{"logits", logits}, {"labels", context.batch()["label"]}});
    context.metric("top1", logits.argmax(1) == context.batch()["label"], GRAFT_METRIC_HIGHER_IS_BETTER);
  }

  /// A row for each of the first pictures: itself, and then those whose features are nearest.
  void sample(const Context& context) const {
    const Tensor images = context.input()["image"];
    const Tensor features = unit_rows(encoder_(images));
    const int64_t shown = std::min<int64_t>(8, images.size(0));
    const Tensor nearest = matmul(features.narrow(0, 0, shown), features.t()).topk(shown)[1];
    context.emit_images("neighbours", scale_.to_pixels(images.index_select(0, nearest.flatten())),
                        {.columns = shown});
  }

 private:
  void match_views(const Context& context) const {
    const int64_t count = context.batch_size();
    const Tensor features = encoder_(cat({context.batch()["view1"], context.batch()["view2"]}));
    context.carried().set("features", features.narrow(0, 0, count).detach());
    if (!context.wants("match")) return;

    const Tensor own = unit_rows(head_(features)).unflatten(0, {2, count});
    // Gradients flow back through the gather, so two ranks learn what one would with the whole batch.
    const auto [all, first] = context.all_gather(own.transpose(0, 1));
    const Autocast exact(false);
    const Tensor cosines = cat({matmul(own[0], all.select(1, 1).t()), matmul(own[1], all.select(1, 0).t())});
    context.fill("match",
                 {{"logits", cosines / temperature_}, {"labels", (arange(count) + first).repeat(2)}});
  }

  int64_t width_;
  double temperature_;
  PixelScale scale_;
  nn::Sequential encoder_;
  nn::Sequential head_;
  nn::Linear probe_;
};

}  // namespace

GRAFT_MODEL(contrastive, Contrastive, "Learns features by matching two views of each picture.");
