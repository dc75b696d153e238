// task: regression. The graph returns a prediction of the target's shape.
#include <graft/cpp/image.hpp>

#include "tasks/task.h"

namespace exported {
namespace {

class Regression : public Task {
 public:
  explicit Regression(const graft::Spec& spec)
      : Task(spec, {"image"}), target_(spec.options().text("target", "target", "The field to predict.")) {
    spec.slot("pair", GRAFT_SLOT_PAIR, "The prediction against the target.");
    spec.defaults("losses.l2", "{use: l2, slot: pair}");
    spec.defaults("sample.count", "8");
  }

  void build(const graft::Builder& builder) override {
    network_.build(builder, demands_on(builder));
    // Only the field "image" is normalised. Other pictures are taken to lie in [0, 1].
    is_normalised_ = target_ == "image" && builder.data().has("mean");
    scale_ = is_normalised_ ? graft::PixelScale(builder.data()) : graft::PixelScale({0.0}, {1.0});
  }

  void forward(const Context& context) const override {
    const Tensor prediction = network_(inputs_of(context.batch()))[0];
    const Tensor target = target_like(prediction, context.batch());
    context.publish("prediction", prediction);
    context.fill("pair", {{"prediction", prediction}, {"target", target}, {"pixels", !is_normalised_}});
    if (context.training()) return;
    context.metric("mae", (prediction - target).abs());
    if (!is_picture(target)) return;
    const Tensor errors = (scale_.to_pixels(prediction) - scale_.to_pixels(target)).square().mean({1, 2, 3});
    context.metric("psnr", -10 * log10(errors.clamp_min(1e-10)), GRAFT_METRIC_HIGHER_IS_BETTER);
  }

  /// Pictures come in a row for each sample: the prediction, and the target if there is one.
  void sample(const Context& context) const override {
    const MapView input = context.input();
    const Tensor prediction = network_(inputs_of(input))[0].to(DType::f32);
    if (!is_picture(prediction)) {
      context.emit_tensor("prediction", prediction);
      return;
    }
    std::vector<Tensor> columns{scale_.to_pixels(prediction)};
    if (input.has(target_)) columns.push_back(scale_.to_pixels(target_like(prediction, input)));
    context.emit_images("prediction", graft::stack(columns, 1).flatten(0, 1).clamp(0, 1),
                        {.columns = std::ssize(columns)});
  }

  void predict(const Context& context, const graft::Map& outputs) const override {
    const Tensor prediction = network_(inputs_of(context.batch()))[0].to(DType::f32);
    if (is_picture(prediction)) {
      outputs.set("image", scale_.to_pixels(prediction).clamp(0, 1));
    } else {
      outputs.set("prediction", prediction.numel() == prediction.size(0) ? prediction.flatten() : prediction);
    }
  }

 private:
  /// Axes of length 1 may differ, as between [N] and [N, 1]. An 8-bit picture is scaled to [0, 1].
  Tensor target_like(const Tensor& prediction, const MapView& batch) const {
    const Tensor given = field_of(batch, target_, "model.target");
    const auto squeezed = [](Shape shape) {
      std::erase(shape, 1);
      return shape;
    };
    if (squeezed(given.shape()) != squeezed(prediction.shape())) {
      throw InputError("the graph predicts ", graft::to_string(prediction.shape()), ", but the field '",
                       target_, "' is ", graft::to_string(given.shape()),
                       "; check model.target and model.output.");
    }
    const Tensor target = given.to(DType::f32).reshape(prediction.shape());
    return given.dtype() == DType::u8 && is_picture(target) ? target / 255 : target;
  }

  std::string target_;
  bool is_normalised_ = false;
  graft::PixelScale scale_;
};

}  // namespace

std::unique_ptr<Task> make_regression(const graft::Spec& spec) { return std::make_unique<Regression>(spec); }

}  // namespace exported
