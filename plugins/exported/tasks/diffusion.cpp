// task: diffusion. From x_t = √ᾱ·x + √(1 − ᾱ)·ε and t, the graph predicts ε (Ho et al., arXiv:2006.11239) or
// the velocity √ᾱ·ε − √(1 − ᾱ)·x (Salimans and Ho, arXiv:2202.00512). Sampling is DDIM (Song et al.,
// arXiv:2010.02502).
#include <graft/cpp/image.hpp>

#include <cmath>
#include <numbers>

#include "tasks/task.h"

namespace exported {
namespace {

/// ᾱ at each step. The schedules have the names and values of the diffusers library's.
std::vector<double> read_schedule(const graft::Options& options) {
  const int64_t steps = options.integer("diffusion.steps", 1000, {2, 1e6}, "Noise levels.");
  const std::string kind =
      options.choice("diffusion.schedule", {"linear", "scaled_linear", "cosine"},
                     "Beta rises evenly, or its root does, or the signal falls as a cosine.");
  const graft::Range range{0, 1, GRAFT_OPTION_ABOVE_MIN | GRAFT_OPTION_BELOW_MAX};
  const double first =
      options.real("diffusion.beta_start", 1e-4, range, "The first beta of a linear schedule.");
  const double last = options.real("diffusion.beta_end", 0.02, range, "Its last.");

  const auto cosine = [&](int64_t step) {
    const double time = static_cast<double>(step) / static_cast<double>(steps);
    return std::pow(std::cos((time + 0.008) / 1.008 * std::numbers::pi / 2), 2);
  };
  std::vector<double> levels;
  levels.reserve(static_cast<size_t>(steps));
  double signal = 1;
  for (int64_t step = 0; step < steps; ++step) {
    const double share = static_cast<double>(step) / static_cast<double>(steps - 1);
    double beta = std::lerp(first, last, share);
    if (kind == "scaled_linear") beta = std::pow(std::lerp(std::sqrt(first), std::sqrt(last), share), 2);
    if (kind == "cosine") beta = std::min(1 - (cosine(step + 1) / cosine(step)), 0.999);
    levels.push_back(signal *= 1 - beta);
  }
  return levels;
}

class Diffusion : public Task {
 public:
  explicit Diffusion(const graft::Spec& spec)
      : Task(spec, {"image"}),
        levels_(read_schedule(spec.options())),
        velocity_(spec.options().choice("diffusion.prediction", {"noise", "velocity"},
                                        "What the graph predicts.") == "velocity"),
        sampling_steps_(
            spec.sample_options().integer("steps", 50, graft::Range::at_least(1), "DDIM steps.")) {
    spec.slot("pair", GRAFT_SLOT_PAIR, "The prediction against the noise or the velocity.");
    spec.defaults("losses.l2", "{use: l2, slot: pair}");
    spec.defaults("sample.count", "16");
  }

  void build(const graft::Builder& builder) override {
    Demands demands = demands_on(builder);
    shape_ = demands.shapes[0];
    demands.shapes.insert(demands.shapes.begin() + 1, Shape{-1});
    demands.labels.insert(demands.labels.begin() + 1, "the time step");
    demands.least_axes = demands.most_axes = shape_.size();
    demands.output_text = "a prediction of its first input's shape";
    network_.build(builder, demands);

    const MapView& data = builder.data();
    const Tensor levels = Tensor::from(levels_);
    signal_ = sqrt(levels).to(DType::f32);
    noise_ = sqrt(1 - levels).to(DType::f32);
    scale_ = graft::PixelScale(data);
    has_pixels_ = fields_[0] == "image" && data.has("mean");
    if (fields_.size() == 2 && fields_[1] == "label" && data.has("classes"))
      classes_ = std::ssize(data.texts("classes"));
  }

  void forward(const Context& context) const override {
    const std::vector<Tensor> inputs = inputs_of(context.batch());
    const Tensor clean = inputs[0].to(DType::f32);
    const Tensor times = context.integers("time", {clean.size(0)}, std::ssize(levels_));
    const Tensor noise = context.normal("noise", clean.shape());
    Shape by_sample(static_cast<size_t>(clean.dim()), 1);
    by_sample[0] = -1;
    const Tensor a = signal_.index_select(0, times).view(by_sample);
    const Tensor b = noise_.index_select(0, times).view(by_sample);

    const Tensor prediction = denoise(a * clean + b * noise, times, inputs);
    context.publish("prediction", prediction);
    context.fill("pair", {{"prediction", prediction}, {"target", velocity_ ? a * noise - b * clean : noise}});
  }

  void sample(const Context& context) const override {
    const std::vector<Tensor> inputs = conditions(context);
    Tensor x = context.normal("sample_noise", inputs[0].shape());
    const int64_t steps = std::min(sampling_steps_, std::ssize(levels_));
    const auto time_at = [&](int64_t step) { return step * std::ssize(levels_) / steps; };
    for (int64_t step = steps - 1; step >= 0; --step) {
      context.progress(steps - 1 - step, steps);
      const double now = levels_[static_cast<size_t>(time_at(step))];
      const double next = step > 0 ? levels_[static_cast<size_t>(time_at(step - 1))] : 1;
      const Tensor output =
          denoise(x, graft::full({x.size(0)}, time_at(step), DType::i64), inputs).to(DType::f32);
      Tensor clean = velocity_ ? std::sqrt(now) * x - std::sqrt(1 - now) * output
                               : (x - std::sqrt(1 - now) * output) / std::sqrt(now);
      if (has_pixels_) clean = scale_.from_pixels(scale_.to_pixels(clean).clamp(0, 1));
      x = std::sqrt(next) * clean + std::sqrt((1 - next) / (1 - now)) * (x - std::sqrt(now) * clean);
    }
    if (is_picture(x)) {
      context.emit_images("samples", scale_.to_pixels(x).clamp(0, 1), {.animate = true});
    } else {
      context.emit_tensor("samples", x);
    }
  }

 private:
  /// The inputs to sample for, of which the first gives only the shape. Classes are taken in turn, and any
  /// other condition from real samples.
  std::vector<Tensor> conditions(const Context& context) const {
    Shape shape = shape_;
    shape[0] = context.batch_size();
    if (shape.back() < 0 || (fields_.size() > 1 && classes_ == 0)) return inputs_of(context.input());
    if (fields_.size() == 1) return {graft::empty(shape)};
    return {graft::empty(shape), (graft::arange(shape[0]) + context.first_sample()) % classes_};
  }

  Tensor denoise(const Tensor& noisy, const Tensor& times, std::vector<Tensor> inputs) const {
    inputs[0] = noisy;
    inputs.insert(inputs.begin() + 1, times);
    Tensor output = network_(inputs)[0];
    // A model with a learned variance, such as DiT, gives that in a second half of its channels.
    if (output.dim() > 1 && output.size(1) == 2 * noisy.size(1)) output = output.narrow(1, 0, noisy.size(1));
    if (output.shape() != noisy.shape()) {
      throw InputError("the graph turns ", graft::to_string(noisy.shape()), " into ",
                       graft::to_string(output.shape()),
                       ", but must keep the shape; check model.task and model.output.");
    }
    return output;
  }

  std::vector<double> levels_;
  bool velocity_;
  int64_t sampling_steps_;

  Shape shape_;
  Tensor signal_;  ///< √ᾱ
  Tensor noise_;   ///< √(1 − ᾱ)
  graft::PixelScale scale_;
  bool has_pixels_ = false;
  int64_t classes_ = 0;  ///< If its one condition is a class.
};

}  // namespace

std::unique_ptr<Task> make_diffusion(const graft::Spec& spec) { return std::make_unique<Diffusion>(spec); }

}  // namespace exported
