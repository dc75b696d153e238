// Components that use what ABI 1.1 adds, each with mistakes on request.
#include <graft/cpp/decode.hpp>
#include <graft/graft.hpp>

#include <atomic>
#include <fstream>

namespace {

using namespace graft;

/// Residual blocks with BatchNorm and dropout, each a region.
class Blocks {
 public:
  explicit Blocks(const Spec& spec)
      : dropout_(spec.options().real("dropout", 0.3, {0, 1}, "In each block.")),
        fault_(spec.options().choice("fault", {"none", "state", "other_work", "input"}, "A region's.")) {
    spec.slot("class", GRAFT_SLOT_CLASSIFICATION, "The class of the image.");
    spec.defaults("losses.class", "{use: cross_entropy}");
  }

  void build(const Builder& builder) {
    const Scope root = builder.network();
    stem_ = nn::Conv2d(root / "stem", builder.shape("image")[0], 8, 3);
    for (const int block : {0, 1, 2}) {
      const nn::Sequential branch{nn::Conv2d(root / block / "conv", 8, 8, 3, {.padding = {1}, .bias = false}),
                                  nn::BatchNorm(root / block / "norm", 8), nn::Tanh{}, nn::Dropout{dropout_}};
      blocks_.add(nn::Region([this, branch](const Tensor& x) { return spoil(x, x + branch(x)); }));
    }
    head_ = nn::Linear(root / "head", 8, std::ssize(builder.data().texts("classes")));
  }

  void forward(const Context& context) const {
    const Tensor logits = head_(blocks_(stem_(context.batch()["image"])).mean({2, 3}));
    context.fill("class", {{"logits", logits}, {"labels", context.batch()["label"]}});
  }

 private:
  Tensor spoil(const Tensor& input, const Tensor& output) const {
    const auto calls = static_cast<double>(++calls_);
    if (fault_ == "state") return tanh(output * (1 + (calls / 100)));
    if (fault_ == "other_work") return calls > 3 ? output : tanh(output);
    if (fault_ == "input") input.mul_(1);
    return output;
  }

  double dropout_;
  std::string fault_;
  mutable std::atomic<int64_t> calls_ = 0;
  nn::Conv2d stem_;
  nn::Sequential blocks_;
  nn::Linear head_;
};

/// Each sample's logits depend on all the others', and `teacher_gap` compares a bias with its average.
class Crowd {
 public:
  explicit Crowd(const Spec& spec) {
    spec.slot("class", GRAFT_SLOT_CLASSIFICATION, "The class of the image.");
    spec.defaults("losses.class", "{use: cross_entropy}");
    spec.defaults("optim.model", "{ema: {decay: 0.5}}");
  }

  void build(const Builder& builder) {
    const int64_t classes = std::ssize(builder.data().texts("classes"));
    head_ = nn::Linear(builder.network() / "head", builder.shape("image")[0], classes);
    bias_ = builder.network().parameter("bias", zeros(classes));
  }

  void forward(const Context& context) const {
    const Tensor own = head_(context.batch()["image"].mean({2, 3}));
    const auto [all, first] = context.all_gather(own);
    const Tensor next = all.roll(-1, 0).narrow(0, first, context.batch_size());
    const Tensor mean = context.all_reduce_with_grad(own.sum(0)) / static_cast<double>(all.size(0));
    context.fill("class",
                 {{"logits", own * next + square(mean) + bias_}, {"labels", context.batch()["label"]}});
    const Tensor taught =
        context.as_teacher("model", [this](const Tensor& x) { return x + bias_[0]; }, zeros({}));
    context.metric("teacher_bias", taught);
    context.metric("student_bias", bias_[0].detach());
  }

 private:
  nn::Linear head_;
  Tensor bias_;
};

struct Jitter {
  double amount;
  std::string fault;
  mutable std::atomic<int64_t> calls = 0;

  explicit Jitter(const Options& options)
      : amount(options.real("amount", 40, {}, "In grey levels.")),
        fault(options.choice("fault", {"none", "state", "type"}, "A mistake.")) {}

  void on_sample(const Context& context, const Map& sample) const {
    const Tensor image = sample["image"];
    const Tensor offset =
        fault == "state" ? full({}, static_cast<double>(++calls)) : amount * context.normal("offset", {1});
    const Tensor changed = (image + offset).clamp(0, 255);
    sample.set("image", fault == "type" ? changed : changed.to(DType::u8));
  }
};

struct Halve {
  static constexpr bool is_preprocessing = true;

  int64_t first;

  explicit Halve(const Options& options)
      : first(options.integer("first", 0, {0, 1}, "The first pixel kept.")) {}

  void on_sample(const Context& /*context*/, const Map& sample) const {
    sample.set("image", sample["image"].slice(1, first, INT64_MAX, 2).slice(2, first, INT64_MAX, 2));
  }
};

struct Blend {
  bool gathers;

  explicit Blend(const Options& options)
      : gathers(options.flag("gathers", true, "Takes partners from all ranks.")) {}

  void on_batch(const Context& context, const Map& batch) const {
    const Tensor own = batch["image"];
    const auto [all, first] = gathers ? context.all_gather(own) : Context::Gathered{own, 0};
    const Tensor share = context.uniform("share", {context.batch_size(), 1, 1, 1}) / 2;
    batch.set("image", own + (share * (all.roll(1, 0).narrow(0, first, context.batch_size()) - own)));
  }
};

/// One picture and one sound, by the host's decoders.
struct TwoFiles {
  std::string picture;
  std::string sound;
  int64_t rate;

  explicit TwoFiles(const Options& options)
      : picture(options.path("picture", true, "A file.")),
        sound(options.path("sound", true, "A file.")),
        rate(options.integer("resample", 0, {}, "0 keeps the file's rate.")) {}

  static std::string content(const std::string& path) {
    std::ifstream file(path, std::ios::binary);
    return {std::istreambuf_iterator<char>(file), {}};
  }

  void open(const Map& data) const {
    const Tensor pixels = decode_image(content(picture), picture);
    const Sound clip = decode_audio(content(sound), sound, rate);
    info("pixels ", to_string(pixels.shape()), " with red ", pixels[0].sum().item<int64_t>(), "; sound ",
         to_string(clip.samples.shape()), " at ", clip.rate, " from ", clip.samples[9].item<double>());
    data.set("size", 1);
  }

  void get(int64_t /*index*/, uint64_t /*seed*/, const Map& item) const {
    item.set("pixels", decode_image(content(picture), picture));
  }
};

struct BrokenOptimizer {
  std::string fault;
  mutable int64_t updates = 0;

  explicit BrokenOptimizer(const Options& options)
      : fault(options.choice("fault", {"none", "state", "item", "global"}, "A mistake.")) {}

  void update(const Update& update) const {
    double rate = fault == "state" ? update.rate / static_cast<double>(++updates) : update.rate;
    if (fault == "global") rate /= static_cast<double>(update.parameters.size());
    for (const auto& parameter : update.parameters) {
      if (fault == "item") rate /= 1 + square(parameter.gradient).sum().item<double>();
      parameter.value.sub_(parameter.gradient, rate);
    }
  }
};

struct BrokenSchedule {
  mutable int64_t calls = 0;

  double rate(const SchedulePoint& at) const { return at.peak / static_cast<double>(++calls); }
};

/// A mean of means.
struct BrokenMetric {
  static constexpr std::array kinds{GRAFT_SLOT_CLASSIFICATION};

  static void update(const Context& /*context*/, const Slot& slot, const Totals& totals) {
    totals.add("means", exp(5 * slot["logits"]).mean());
    totals.add("batches", ones({}));
  }

  static void compute(const Context& context) {
    context.metric("", context.batch()["means"] / context.batch()["batches"]);
  }
};

}  // namespace

GRAFT_MODEL(blocks, Blocks, "Regions with BatchNorm and dropout.");
GRAFT_MODEL(crowd, Crowd, "Collectives with gradients, and a teacher.");
GRAFT_TRANSFORM(jitter, Jitter, "Changes the brightness of a sample.");
GRAFT_TRANSFORM(halve, Halve, "Keeps every other pixel.");
GRAFT_TRANSFORM(blend, Blend, "Mixes each picture with the one before it.");
GRAFT_SOURCE(two_files, TwoFiles, "Decodes a picture and a sound.");
GRAFT_OPTIMIZER(broken_optimizer, BrokenOptimizer, "Gradient descent with a mistake.");
GRAFT_SCHEDULE(broken_schedule, BrokenSchedule, "It counts its calls.");
GRAFT_METRIC(broken_metric, BrokenMetric, "It depends on the batches.");
