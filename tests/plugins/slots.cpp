// A model that hands the tensors of its batch to the losses, so that `graft probe` can test those alone.
#include <graft/graft.hpp>

namespace {

using namespace graft;

struct Slots {
  DType type = DType::f32;
  Tensor offset;  ///< Zeros that are added to "output". Their gradient is the loss's.

  explicit Slots(const Spec& spec) {
    const std::string name =
        spec.options().choice("type", {"fp32", "bf16", "fp16"}, "Of the slots' tensors.");
    if (name != "fp32") type = name == "bf16" ? DType::bf16 : DType::f16;
    spec.slot("pair", GRAFT_SLOT_PAIR, "The fields output and target.");
    spec.slot("classification", GRAFT_SLOT_CLASSIFICATION, "The same, as logits and labels.");
    spec.slot("multi_label", GRAFT_SLOT_MULTI_LABEL, "The same, with a label for each logit.");
  }

  void build(const Builder& builder) {
    Shape shape = builder.shape("output");
    shape.insert(shape.begin(), builder.data().integer("size"));
    offset = builder.network().parameter("offset", zeros(shape));
  }

  void forward(const Context& context) const {
    const Tensor output = (context.batch()["output"] + offset).to(type);
    const Tensor given = context.batch()["target"];
    const Tensor target = given.dtype() == DType::i64 ? given : given.to(type);
    context.fill("pair", {{"prediction", output}, {"target", target}});
    for (const char* slot : {"classification", "multi_label"})
      context.fill(slot, {{"logits", output}, {"labels", target}});
    if (!context.batch().has("weights")) return;
    for (const char* slot : {"pair", "classification", "multi_label"})
      context.fill(slot, {{"weights", context.batch()["weights"].to(type)}});
  }
};

}  // namespace

GRAFT_MODEL(slots, Slots, "A test model that fills its slots from the batch.");
