// Models whose predictions a test can work out for itself.
#include <graft/cpp/image.hpp>
#include <graft/graft.hpp>

namespace {

using namespace graft;

/// Reads its answers off a picture's colours: red, green and blue stand for the classes 0, 1 and 2.
struct Colours {
  std::string gives;
  PixelScale scale;
  Tensor idle;

  explicit Colours(const Spec& spec)
      : gives(spec.options().choice("gives", {"label", "labels", "pictures", "means", "too_few"},
                                    "What it predicts.")) {
    spec.options().texts("class_names", "New names for the data's classes.");
    spec.slot("idle", GRAFT_SLOT_VALUE, "It learns nothing.");
    spec.defaults("losses.idle", "{use: value}");
  }

  void build(const Builder& builder) {
    scale = PixelScale(builder.data());
    idle = builder.network().parameter("idle", ones({}));
  }

  void forward(const Context& context) const { context.fill("idle", {{"value", square(idle)}}); }

  void predict(const Context& context, const Map& outputs) const {
    const Tensor pixels = scale.to_pixels(context.batch()["image"]);
    const Tensor means = pixels.mean({2, 3});
    if (gives == "label") {
      outputs.set("label", means.argmax(1));
      outputs.set("probability", means.amax({1}));
      outputs.set("probabilities", means);
    } else if (gives == "labels") {
      outputs.set("label", means > 0.25);
    } else if (gives == "pictures") {
      outputs.set("mask", pixels.argmax(1));
      outputs.set("image", 1 - pixels);
    } else {
      outputs.set("=mean", gives == "means" ? means : means.slice(0, 1));
    }
  }
};

/// Classifies a grid of tokens by which ones it has.
struct Bag {
  nn::Embedding votes;

  explicit Bag(const Spec& spec) {
    spec.slot("class", GRAFT_SLOT_CLASSIFICATION, "The class of the tokens.");
    spec.defaults("losses.class", "{use: cross_entropy}");
  }

  void build(const Builder& builder) {
    votes = nn::Embedding(builder.network(), 256, std::ssize(builder.data().texts("classes")));
  }

  Tensor logits(const Context& context) const {
    return votes(context.batch()["tokens"].flatten(1)).mean({1});
  }

  void forward(const Context& context) const {
    context.fill("class", {{"logits", logits(context)}, {"labels", context.batch()["label"]}});
  }

  void predict(const Context& context, const Map& outputs) const {
    outputs.set("label", logits(context).argmax(1));
  }
};

}  // namespace

GRAFT_MODEL(colours, Colours, "A test model that predicts a picture's colours.");
GRAFT_MODEL(bag, Bag, "A test classifier of tokens.");
