// A model, a loss and a source on the C++ layer. veteran.so is this file as graft 1.0.0's SDK built it.
#include <graft/graft.hpp>

using namespace graft;

namespace {

struct Waves {
  int64_t count;

  explicit Waves(const Options& options)
      : count(options.integer("count", 24, Range::at_least(1), "Samples.")) {}

  void open(const Map& data) const {
    data.set("size", count);
    data.set("classes", std::vector<std::string>{"slow", "brisk", "fast"});
  }

  static void get(int64_t index, uint64_t seed, const Map& item) {
    const double frequency = 0.5 * static_cast<double>(1 + (index % 3));
    item.set("wave", sin((arange(16) * frequency) + (static_cast<double>(seed % 100) / 100)).view({4, 4}));
    item.set("label", full({}, index % 3, DType::i64));
  }
};

struct Classifier {
  double noise;
  nn::Linear embed;
  nn::Transformer blocks;
  nn::BatchNorm norm;
  nn::Linear head;

  explicit Classifier(const Spec& spec)
      : noise(spec.options().real("noise", 0.1, Range::at_least(0), "Added to the input.")) {
    spec.slot("classes", GRAFT_SLOT_CLASSIFICATION, "The logits.");
    spec.defaults("losses.classes", "{use: veteran_brier}");
  }

  void build(const Builder& builder) {
    const Scope root = builder.network();
    embed = nn::Linear(root.with_rate_scale(0.5) / "embed", builder.shape("wave")[1], 8);
    blocks = nn::Transformer(root / "blocks", {.width = 8, .depth = 1, .heads = 2, .mlp_ratio = 1});
    norm = nn::BatchNorm(root / "norm", 8);
    head = nn::Linear(root / "head", 8, std::ssize(builder.data().texts("classes")));
  }

  Tensor logits(const Tensor& waves) const { return head(norm(blocks(embed(waves)).select(1, 0))); }

  void forward(const Context& context) const {
    const Tensor waves = context.batch()["wave"];
    const Tensor scores = logits(waves + (noise * context.normal("jitter", waves.shape())));
    context.fill("classes", {{"logits", scores}, {"labels", context.batch()["label"]}});
    context.metric("spread", abs(scores));
  }

  void sample(const Context& context) const {
    context.emit_tensor("logits", logits(context.input()["wave"]));
  }
};

struct Brier {
  static constexpr std::array kinds{GRAFT_SLOT_CLASSIFICATION};

  static Tensor loss(const Context& /*context*/, const Slot& slot) {
    const Tensor errors = softmax(slot["logits"], 1) - one_hot(slot["labels"], slot["logits"].size(1));
    const auto backward = [](const Backward& given) {
      return std::vector{given.gradients[0] * 2 * given.inputs[0]};
    };
    return with_backward({errors}, {square(errors.detach())}, backward)[0].mean();
  }
};

}  // namespace

GRAFT_SOURCE(veteran_waves, Waves, "Sine waves of three frequencies.");
GRAFT_MODEL(veteran, Classifier, "A Transformer block and a head.");
GRAFT_LOSS(veteran_brier, Brier, "The squared error of the probabilities.");
