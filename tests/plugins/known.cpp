// Models whose gradients and predictions tests/references/make_references.py can compute as well.
#include <graft/graft.hpp>

using namespace graft;

namespace {

/// Each sample's `seed` decides a point, towards which it pulls the parameters.
struct Bowl {
  std::vector<Tensor> weights;

  explicit Bowl(const Spec& spec) {
    spec.slot("distance", GRAFT_SLOT_VALUE, "Half the squared distance to the samples' points.");
    spec.defaults("losses.distance", "{use: value}");
  }

  /// Eighths from -1 to 1, without any rounding. seeds [N, 1] -> [N, count]
  static Tensor points(const Tensor& seeds, int64_t count) {
    const Tensor index = arange(count) + count;
    return (remainder(remainder(seeds * index * index, 1009), 17) - 8).to(DType::f32) / 8;
  }

  void build(const Builder& builder) {
    const Scope root = builder.network();
    const auto add = [&](const char* name, const Shape& shape) {
      const Tensor start = points(full({1, 1}, 500, DType::i64), zeros(shape).numel());
      weights.push_back(root.parameter(name, start.view(shape)));
    };
    add("wide", {3, 5});
    add("tall", {6, 3});
    add("kernel", {3, 2, 2, 2});
    add("token", {1, 1, 4});
    weights.push_back(root.parameter("bias", zeros({5})));
  }

  void forward(const Context& context) const {
    const Tensor seeds = context.batch()["seed"].view({-1, 1});
    Tensor sum = zeros({});
    for (const Tensor& weight : weights)
      sum = sum + square(weight.flatten() - points(seeds, weight.numel())).sum(1).mean();
    context.fill("distance", {{"value", sum / 2}});
  }
};

/// Its pictures and logits are those that the data holds.
struct Parrot {
  Tensor unused;

  explicit Parrot(const Spec& spec) {
    spec.slot("picture", GRAFT_SLOT_PAIR, "The field `guess` against the images.");
    spec.slot("class", GRAFT_SLOT_CLASSIFICATION, "The field `logits` against the labels.");
    spec.slot("regions", GRAFT_SLOT_CLASSIFICATION, "The brightest channel of `guess` against `regions`.");
    spec.defaults("losses.picture", "{use: l2}");
  }

  void build(const Builder& builder) { unused = builder.network().parameter("unused", zeros({1})); }

  /// They leave [0, 1], and lie between the values that a file can hold.
  static Tensor pixels(const MapView& batch) { return (batch["guess"].to(DType::f32) * 1.25 - 20.1) / 255; }

  void forward(const Context& context) const {
    const MapView batch = context.batch();
    context.fill("picture", {{"prediction", pixels(batch) * 2 - 1 + unused * 0}, {"target", batch["image"]}});
    context.fill("class", {{"logits", batch["logits"]}, {"labels", batch["label"]}});
    context.fill("regions", {{"logits", pixels(batch)}, {"labels", batch["regions"]}});
  }

  /// Mirrored, so that a score of the samples is not that of the slot.
  static void sample(const Context& context) {
    context.emit_images("mirrored", pixels(context.input()).clamp(0, 1).flip({3}));
  }
};

}  // namespace

GRAFT_MODEL(bowl, Bowl, "A test model with known gradients.");
GRAFT_MODEL(parrot, Parrot, "A test model with known predictions.");
