// The least model that fills a slot of each standard kind, so that any other plugin can be checked on its
// own.
#include <graft/abi/kernel.h>
#include <graft/graft.hpp>

namespace {

using namespace graft;

constexpr int64_t features = 16;
constexpr int64_t classes = 10;

class StandIn {
 public:
  explicit StandIn(const Spec& spec)
      : slots_(spec.options().texts("slots", "The kinds of slot that it has, each named after its kind.")) {
    const std::vector<std::string> standard{GRAFT_SLOT_PAIR,        GRAFT_SLOT_CLASSIFICATION,
                                            GRAFT_SLOT_MULTI_LABEL, GRAFT_SLOT_GENERATOR,
                                            GRAFT_SLOT_CRITIC,      GRAFT_SLOT_VALUE};
    if (slots_.empty()) slots_ = standard;
    for (const std::string& kind : slots_) {
      if (std::ranges::count(standard, kind) == 0 && kind != GRAFT_SLOT_LINEAR_CLASSIFICATION)
        throw InputError("it cannot fill a slot of the kind '", kind, "'");
      spec.slot(kind.c_str(), kind.c_str(), "Made from the batch's images or clips.");
    }
    if (spec.options().flag("trains_alone", false, "Bring losses for the slots pair and classification.")) {
      spec.defaults("losses.pair", "{use: l2}");
      spec.defaults("losses.classification", "{use: cross_entropy}");
    }
  }

  void build(const Builder& builder) {
    field_ = builder.data().has("shape.audio") ? "audio" : "image";
    const int64_t channels = builder.shape(field_).front();
    const Scope root = builder.network().unused();  // Each kind of slot needs only some of them.
    mix_ = nn::Conv1d(root / "mix", channels, channels, 1);
    hidden_ = nn::Linear(root / "hidden", features, features);
    head_ = nn::Linear(root / "head", features, classes);
  }

  void forward(const Context& context) const {
    const Tensor real = context.batch()[field_];
    const Tensor fake = (real + context.normal("noise", real.shape())) / 2;
    const auto critic = [this](const Tensor& input) { return logits(input).narrow(1, 0, 1); };
    if (context.wants(GRAFT_SLOT_PAIR))
      context.fill(GRAFT_SLOT_PAIR, {{"prediction", redraw(fake)}, {"target", real}});
    if (context.wants(GRAFT_SLOT_VALUE))
      context.fill(GRAFT_SLOT_VALUE, {{"value", redraw(fake).square().mean()}});
    if (context.wants(GRAFT_SLOT_GENERATOR)) context.fill(GRAFT_SLOT_GENERATOR, {{"fake", critic(fake)}});
    if (context.wants(GRAFT_SLOT_CLASSIFICATION)) {
      context.fill(
          GRAFT_SLOT_CLASSIFICATION,
          {{"logits", logits(real)}, {"labels", context.integers("class", {context.batch_size()}, classes)}});
    }
    if (context.wants(GRAFT_SLOT_MULTI_LABEL)) {
      const Tensor labels = context.uniform("tags", {context.batch_size(), classes}).round();
      context.fill(GRAFT_SLOT_MULTI_LABEL, {{"logits", logits(real)}, {"labels", labels}});
    }
    if (context.wants(GRAFT_SLOT_LINEAR_CLASSIFICATION)) {
      context.fill(GRAFT_SLOT_LINEAR_CLASSIFICATION,
                   {{"features", features_of(real)},
                    {"projection", head_.weight},
                    {"bias", head_.bias},
                    {"labels", context.integers("class", {context.batch_size()}, classes)}});
    }
    if (context.wants(GRAFT_SLOT_CRITIC)) {
      context.fill(GRAFT_SLOT_CRITIC, {{"real", critic(real)},
                                       {"fake", critic(fake)},
                                       {"real_input", real},
                                       {"fake_input", fake},
                                       {"critic", Function::of_tensor(critic)}});
    }
  }

  void sample(const Context& context) const {
    const Tensor made = redraw(context.normal("noise", context.input()[field_].shape()));
    if (field_ == "audio") {
      context.emit_audio("clips", made, 16'000);
    } else {
      context.emit_images("pictures", (made + 1) / 2);
    }
  }

 private:
  Tensor redraw(const Tensor& input) const { return tanh(mix_(input.flatten(2))).view(input.shape()); }
  Tensor features_of(const Tensor& input) const {
    return tanh(hidden_(adaptive_avg_pool1d(input.flatten(1), features)));
  }
  Tensor logits(const Tensor& input) const { return head_(features_of(input)); }

  std::vector<std::string> slots_;
  std::string field_;
  nn::Conv1d mix_;
  nn::Linear hidden_;
  nn::Linear head_;
};

}  // namespace

GRAFT_MODEL(stand_in, StandIn,
            "A tiny model with a slot of each standard kind, on which `graft check` tries other plugins.");
