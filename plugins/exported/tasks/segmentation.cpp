// task: segmentation. The graph returns logits [N, K, H, W], or [N, 1, H, W] for two classes.
#include <graft/cpp/image.hpp>

#include "tasks/labels.h"

namespace exported {
namespace {

/// PASCAL VOC's colours: the bits of a class number are dealt out to the channels in turn. -> [classes, 3]
Tensor palette(int64_t classes) {
  std::vector<float> colours(static_cast<size_t>(3 * classes));
  for (size_t i = 0; i < colours.size(); ++i) {
    int level = 0;
    for (size_t bits = i / 3 >> (i % 3), value = 128; bits > 0; bits >>= 3, value /= 2)
      level += static_cast<int>((bits & 1) * value);
    colours[i] = static_cast<float>(level) / 255;
  }
  return Tensor::from(colours, {classes, 3});
}

Tensor resized(const Tensor& maps, const Shape& size) {
  if (maps.size(2) == size[0] && maps.size(3) == size[1]) return maps;
  return upsample_bilinear2d(maps, size, /*align_corners=*/false, std::nullopt);
}

class Segmentation : public Task {
 public:
  explicit Segmentation(const graft::Spec& spec)
      : Task(spec, {"image"}),
        labels_(spec.options(), "mask", 255, "The field with each pixel's class number, [N, H, W]."),
        classes_(spec.options()) {
    declare_classification(spec, "Each pixel's logits against its label.");
    spec.defaults("sample.count", "8");
  }

  void build(const graft::Builder& builder) override {
    Demands demands = demands_on(builder);
    demands.least_axes = demands.most_axes = 4;
    demands.output_text = "logits [N, classes, H, W]";
    classes_.demand(builder.data(), labels_, demands);
    network_.build(builder, demands);
    scale_ = graft::PixelScale(builder.data());
  }

  double weigh(const Context& context) const override {
    return labels_.count(masks(context.batch()), class_count(network_));
  }

  void forward(const Context& context) const override {
    const Tensor labels = masks(context.batch());
    const Tensor logits = resized(network_(inputs_of(context.batch()))[0], {labels.size(1), labels.size(2)});
    context.publish("logits", logits);
    fill_classification(context, logits, labels);

    const Tensor predicted = logit_for_each_class(logits.detach()).max(1)[1];
    const Tensor hits = predicted == labels;
    context.metric("pixel_accuracy", hit_rate(hits, labels), GRAFT_METRIC_HIGHER_IS_BETTER);
    if (context.training()) return;
    const Tensor counted = labels != ignored_label;
    const Tensor both = pixels_by_class(predicted, hits);
    context.metric("intersection", both, GRAFT_METRIC_TOTAL);
    context.metric("union",
                   pixels_by_class(predicted, counted) + pixels_by_class(labels.clamp_min(0), counted) - both,
                   GRAFT_METRIC_TOTAL);
  }

  /// The mean is over the classes that occur in the labels or the predictions.
  void summarize(const Context& context) const override {
    const Tensor either = context.batch()["union"];
    const Tensor ratios = context.batch()["intersection"] / either.clamp_min(1);
    context.metric("mean_iou", ratios.sum() / (either > 0).sum().clamp_min(1), GRAFT_METRIC_HIGHER_IS_BETTER);
  }

  /// A row for each sample: the picture, the prediction, and the labels if it has any.
  void sample(const Context& context) const override {
    const MapView input = context.input();
    const std::vector<Tensor> inputs = inputs_of(input);
    const Tensor predicted = segment(inputs);
    const Shape size{predicted.size(1), predicted.size(2)};

    std::vector<Tensor> columns{coloured(predicted)};
    if (is_picture(inputs[0]))
      columns.insert(columns.begin(), scale_.to_pixels(inputs[0]).expand({-1, 3, -1, -1}));
    if (input.has(labels_.field())) columns.push_back(resized(coloured(masks(input)), size));
    context.emit_images("segmentation", graft::stack(columns, 1).flatten(0, 1).clamp(0, 1),
                        {.columns = std::ssize(columns)});
    if (!context.input_name().empty()) context.emit_tensor("mask", predicted);
  }

  void predict(const Context& context, const graft::Map& outputs) const override {
    outputs.set("mask", segment(inputs_of(context.batch())));
  }

 private:
  /// The likeliest class of each pixel of the first input, or of the logits if that input has no pixels.
  Tensor segment(const std::vector<Tensor>& inputs) const {
    const Tensor logits = network_(inputs)[0].to(DType::f32);
    const Tensor& frame = inputs[0].dim() == 4 ? inputs[0] : logits;
    return logit_for_each_class(resized(logits, {frame.size(2), frame.size(3)})).max(1)[1];
  }

  Tensor masks(const MapView& batch) const {
    Tensor labels = labels_(batch);
    if (labels.dim() == 4 && labels.size(1) == 1) return labels.squeeze(1);
    if (labels.dim() != 3) {
      throw InputError("model.target must be masks [N, H, W], but the field '", labels_.field(), "' is ",
                       graft::to_string(labels.shape()), '.');
    }
    return labels;
  }

  Tensor pixels_by_class(const Tensor& classes, const Tensor& chosen) const {
    return graft::zeros({class_count(network_)}, DType::i64)
        .scatter_add(0, classes.flatten(), chosen.flatten().to(DType::i64));
  }

  /// [N, H, W] -> [N, 3, H, W], white where there is no class.
  Tensor coloured(const Tensor& classes) const {
    const Tensor none = (classes < 0) | (classes >= class_count(network_));
    return embedding(palette(class_count(network_)), classes.masked_fill(none, 0))
        .masked_fill(none.unsqueeze(3), 1)
        .movedim(3, 1);
  }

  Labels labels_;
  Classes classes_;
  graft::PixelScale scale_;
};

}  // namespace

std::unique_ptr<Task> make_segmentation(const graft::Spec& spec) {
  return std::make_unique<Segmentation>(spec);
}

}  // namespace exported
