// Small components that between them use every ability of the ABI. None has batch statistics or
// dropout, so the split into micro-batches and ranks must not change what they learn.
#include <graft/graft.hpp>

#include <chrono>
#include <cmath>
#include <thread>

namespace {

using namespace graft;

int64_t pixel_count(const Builder& builder) {
  const Shape image = builder.shape("image");
  return image[0] * image[1] * image[2];
}

nn::Sequential two_layers(const Scope& scope, int64_t in, int64_t width, int64_t out) {
  return {nn::Linear(scope / "hidden", in, width), nn::Tanh{}, nn::Linear(scope / "head", width, out)};
}

/// A classifier with an unused parameter, a buffer that counts samples, and faults on request.
class Classifier {
 public:
  explicit Classifier(const Spec& spec) {
    const Options options = spec.options();
    width_ = options.integer("width", 16, Range::at_least(1), "Hidden units.");
    fault_ =
        options.choice("fault", {"loss", "gradient", "buffer"}, "What is not finite on the faulty steps.");
    faulty_steps_ = options.integers("faulty_steps", {}, {}, "When.");
    faulty_rank_ = options.integer("faulty_rank", 0, {}, "Where.");
    ballast_ =
        options.integer("ballast", 1, Range::at_least(1), "Elements of a parameter that adds only weight.");
    drift_ = options.real("drift", 0, {}, "What after_update takes off a parameter.");
    sample_seconds_ = spec.sample_options().real("seconds", 0, {}, "How long sampling takes.");
    spec.slot("class", GRAFT_SLOT_CLASSIFICATION, "The class of the image.");
    spec.defaults("losses.class", "{use: cross_entropy}");
    spec.method("logits",
                Function::of_tensor([this](const Tensor& images) { return net_(images.flatten(1)); }));
  }

  void build(const Builder& builder) {
    const Scope root = builder.network();
    classes_ = std::ssize(builder.data().texts("classes"));
    net_ = two_layers(root, pixel_count(builder), width_, classes_);
    root.parameter("unused", ones(3));
    weight_ = root.parameter("ballast", ones(ballast_));
    seen_ = root.buffer("seen", zeros({}));
    updates_ = root.buffer("updates", zeros({}, DType::i64));
  }

  void forward(const Context& context) const {
    const Tensor images = context.batch()["image"].flatten(1);
    Tensor logits = net_(images + 0.1 * context.normal("noise", images.shape())) * weight_.mean();
    if (context.training()) {
      const Tensor count = full({}, static_cast<double>(context.batch_size()));
      context.all_reduce(count);
      seen_.add_(count);
      if (!faulty_steps_.empty() && std::ranges::count(faulty_steps_, context.step()) > 0 &&
          context.rank() == faulty_rank_)
        logits = spoil(logits);
    }
    context.fill("class", {{"logits", logits}, {"labels", context.batch()["label"]}});
    context.carried().set("guess", logits.argmax(1));
  }

  void after_update(const Context& /*context*/) const {
    updates_.add_(1);
    if (drift_ > 0) weight_.sub_(drift_);
  }

  void evaluate(const Context& context) const {
    const Tensor labels = context.batch()["label"];
    context.metric("top1", context.carried()["guess"] == labels, GRAFT_METRIC_HIGHER_IS_BETTER);
    context.metric("labels", one_hot(labels, classes_).sum(0), GRAFT_METRIC_TOTAL);
  }

  static void summarize(const Context& context) { context.metric("count", context.batch()["labels"].sum()); }

  void sample(const Context& context) const {
    const int64_t ticks = std::llround(sample_seconds_ * 100);
    if (ticks > 0) info("sampling slowly");
    for (int64_t tick = 0; tick < ticks; ++tick) {
      context.progress(tick, ticks);
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
    context.emit_images("input", (context.input()["image"] + 1) / 2);
    context.emit_audio("tone", sin(arange(800) * 0.2).view({1, 1, -1}) / 2, 8000);
    context.emit_text("note", str("step ", context.step()));
    context.emit_tensor("logits", net_(context.input()["image"].flatten(1)));
  }

 private:
  Tensor spoil(const Tensor& logits) const {
    if (fault_ == "loss") return logits * NAN;
    if (fault_ == "gradient") return logits + sqrt(logits - logits.detach());
    seen_.fill_(INFINITY);
    return logits;
  }

  int64_t width_;
  std::string fault_;
  std::vector<int64_t> faulty_steps_;
  int64_t faulty_rank_;
  int64_t ballast_;
  double drift_;
  double sample_seconds_;
  int64_t classes_ = 0;
  nn::Sequential net_;
  Tensor weight_;
  Tensor seen_;
  Tensor updates_;
};

/// A GAN whose generated images cross from the critic's stage into the generator's, or whose two
/// phases share one stage. Its loss hook can rescale a term by the norm of its gradient.
class Duel {
 public:
  explicit Duel(const Spec& spec) {
    const bool two_stages = spec.options().flag("two_stages", true, "Update the critic first.");
    spec.network("generator");
    spec.network("critic");
    spec.stage("first", spec.options().integer("critic_updates", 1, Range::at_least(1), "In each step."),
               spec.options().integer("critic_every", 1, Range::at_least(1), "Steps between its updates."));
    spec.phase("critic", "critic");
    if (two_stages) {
      spec.stage(
          "second", 1,
          spec.options().integer("generator_every", 1, Range::at_least(1), "Steps between its updates."));
    }
    spec.phase("generator", "generator");
    for (const char* name : {"critic", "generator"}) {
      spec.slot(name, name, "Logits.", name);
      spec.defaults(str("losses.", name), "{use: lsgan}");
    }
    spec.term_options().flag("normalised", false, "Divide the term by the norm of its gradient.");
  }

  void build(const Builder& builder) {
    const Scope generator = builder.network("generator");
    generator_ = two_layers(generator, 4, 8, pixel_count(builder));
    gain_ = generator.parameter("gain", ones({}));
    passes_ = generator.buffer("passes", zeros({}));
    critic_ = two_layers(builder.network("critic"), pixel_count(builder), 8, 1);
  }

  void forward(const Context& context) const {
    if (context.phase() == "generator") {
      context.fill("generator", {{"fake", critic_(context.carried()["fake"])}});
      return;
    }
    const Tensor fake = generator_(context.normal("noise", {context.batch_size(), 4})) * gain_;
    passes_.add_(context.share());
    context.carried().set("fake", fake);
    if (!context.wants("critic")) return;
    const Tensor real = context.batch()["image"].flatten(1);
    context.fill("critic", {{"real", critic_(real)},
                            {"fake", critic_(fake.detach())},
                            {"real_input", real},
                            {"fake_input", fake.detach()},
                            {"critic", Function::of_tensor(critic_)}});
  }

  Tensor loss(const Context& /*context*/, const std::vector<Term>& terms) const {
    Tensor total = zeros({});
    for (const Term& term : terms) {
      const Tensor norm = term.options.flag("normalised") ? grad(term.value, {gain_})[0].abs() + 1 : ones({});
      total = total + term.value * term.weight / norm;
    }
    return total;
  }

 private:
  nn::Sequential generator_;
  nn::Sequential critic_;
  Tensor gain_;
  Tensor passes_;
};

/// WGAN-GP's penalty, which needs second derivatives, with a buffer that counts its calls.
struct GradientPenalty {
  static constexpr std::array kinds{GRAFT_SLOT_CRITIC};
  Tensor calls;

  void build(const Builder& builder) { calls = builder.network().buffer("calls", zeros({})); }

  Tensor loss(const Context& context, const Slot& slot) const {
    const GradMode on(true);
    calls.add_(context.share());
    const Tensor between = lerp(slot["real_input"], slot["fake_input"].to(DType::f32),
                                context.uniform("mix", {context.batch_size(), 1}))
                               .requires_grad_();
    const Tensor slope = grad(slot.function("critic")(between), {between}, /*create_graph=*/true)[0];
    return square(linalg_vector_norm(slope, 2, 1) - 1).mean();
  }
};

/// A loss that fails in the way that it is asked to.
struct Faulty {
  static constexpr std::array kinds{GRAFT_SLOT_CLASSIFICATION};
  std::string fault;

  explicit Faulty(const Options& options)
      : fault(options.choice("fault", {"value", "gradient", "build", "last_rank"}, "What goes wrong.")) {}

  void build(const Builder& /*builder*/) const {
    if (fault == "build") throw Error("it cannot be built");
  }

  Tensor loss(const Context& context, const Slot& slot) const {
    const Tensor mean = slot["logits"].mean();
    if (fault == "last_rank" && context.rank() == context.world_size() - 1)
      throw Error(str("it fails on one rank, with ", context.batch_size(), " samples"));
    if (fault == "value") return mean * NAN;
    return fault == "gradient" ? sqrt(mean - mean.detach()) : mean;
  }
};

/// Rows of tokens that count upwards, of unequal lengths.
struct Counting {
  static void open(const Map& data) {
    data.set("size", 60);
    data.set("shape.tokens", Shape{-1});
    data.set("vocabulary", 16);
  }

  static void get(int64_t index, uint64_t /*seed*/, const Map& item) {
    item.set("tokens", (arange(2 + index % 9) + index) % 16);
  }
};

/// Predicts the next token, and counts its micro-batches by their tokens.
struct Bigram {
  nn::Embedding table;

  explicit Bigram(const Spec& spec) {
    spec.slot("next", GRAFT_SLOT_CLASSIFICATION, "The next token.");
    spec.defaults("losses.next", "{use: cross_entropy}");
  }

  void build(const Builder& builder) {
    const int64_t size = builder.data().integer("vocabulary");
    table = nn::Embedding(builder.network(), size, size);
  }

  static double weigh(const Context& context) { return (context.batch()["tokens_length"] - 1).sum().item(); }

  void forward(const Context& context) const {
    const Tensor tokens = context.batch()["tokens"];
    const Tensor real = arange(tokens.size(1) - 1) < context.batch()["tokens_length"].unsqueeze(1) - 1;
    context.fill("next", {{"logits", table(tokens.slice(1, 0, -1)).transpose(1, 2)},
                          {"labels", tokens.slice(1, 1)},
                          {"weights", real}});
  }
};

/// Learns the logits of a classifier in another run. To a student of its own it offers the sum of both.
struct Student {
  std::string teacher_path;
  std::string method;
  Map teacher;
  nn::Linear net;

  explicit Student(const Spec& spec)
      : teacher_path(spec.options().path("teacher", false, "The teacher's run.")),
        method(spec.options().text("method", "logits", "Its method that gives logits.")) {
    spec.slot("imitation", GRAFT_SLOT_PAIR, "Its logits against the teacher's.");
    spec.defaults("losses.imitation", "{use: l2}");
    spec.method("logits", Function::of_tensor([this](const Tensor& images) {
                  return net(images.flatten(1)) + teacher.function(method)(images);
                }));
  }

  void build(const Builder& builder) {
    teacher = builder.open_model(teacher_path);
    net = nn::Linear(builder.network(), pixel_count(builder), std::ssize(builder.data().texts("classes")));
  }

  void forward(const Context& context) const {
    const Tensor images = context.batch()["image"];
    const Tensor target = teacher.function(method)(images);
    if (target.requires_grad()) throw Error("the teacher is not frozen");
    context.fill("imitation", {{"prediction", net(images.flatten(1))}, {"target", target}});
  }

  /// Reads files that call its weight "kernel" and store it transposed.
  static void import_weights(const MapView& foreign, const Map& own) {
    for (const std::string& name : foreign.keys())
      own.set(name == "kernel" ? "weight" : name, name == "kernel" ? foreign[name].t() : foreign[name]);
  }
};

}  // namespace

GRAFT_MODEL(classifier, Classifier, "A test classifier.");
GRAFT_MODEL(duel, Duel, "A test GAN.");
GRAFT_MODEL(bigram, Bigram, "A test language model.");
GRAFT_MODEL(student, Student, "A test model that opens another.");
GRAFT_LOSS(penalty, GradientPenalty, "A test gradient penalty.");
GRAFT_LOSS(faulty, Faulty, "A test loss that fails.");
GRAFT_SOURCE(counting, Counting, "Test rows of tokens.");
