#include "features.h"

namespace metrics {
namespace {

using graft::DType;
using graft::InputError;
using graft::Range;
using graft::Shape;

std::string list_text(const std::vector<double>& values) {
  std::string text;
  for (const double value : values) text += graft::str(text.empty() ? "" : ", ", value);
  return '[' + text + ']';
}

/// The plugin `exported` names its keys under `model`, which are not the ones to change here.
template <class Action>
auto with_own_keys(const Action& action) {
  try {
    return action();
  } catch (const graft::Error& error) {
    if (error.code() != GRAFT_ERROR_INPUT) throw;
    static constexpr std::array<std::pair<std::string_view, std::string_view>, 9> wordings{{
        {"[exported] ", ""},
        {"; name a field of the data for each in model.inputs", ""},
        {"Change the data or model.inputs, or export", "Export"},
        {" Check the order of model.inputs.", ""},
        {"model.task or ", ""},
        {"model.task", "the metric"},
        {"model.path", "its network"},
        {"model.eval_path", "the metric's `network`"},
        {"model.output", "its `output`"},
    }};
    std::string message = error.what();
    for (const auto& [theirs, own] : wordings) {
      if (const size_t at = message.find(theirs); at != std::string::npos)
        message.replace(at, theirs.size(), own);
    }
    throw InputError(message);
  }
}

}  // namespace

FeatureExtractor::FeatureExtractor(const graft::Options& options)
    : path_(options.path("network", false, "The .pt2 file of a network that turns pictures into features.")),
      output_(options.text("output", "",
                           "The key or position of its output; by default the logits, or else the first.")),
      size_(options.integers(
          "size", {}, {1, 1 << 14},
          "The side, or [height, width], to resize to; by default what it was exported for.")),
      mean_(options.reals("mean", {}, {},
                          "What it wants taken off pixels in [0, 1]; for RGB by default ImageNet's.")),
      deviation_(
          options.reals("std", {}, Range::positive(), "What it wants them divided by then; likewise.")) {
  if (size_.size() > 2) throw InputError("size must be one number or two.");
  if (size_.size() == 1) size_.push_back(size_[0]);
}

void FeatureExtractor::settle_input(const Shape& exported, const Shape& image) {
  channels_ = exported[1] > 0 ? exported[1] : image[0];
  if (channels_ != image[0] && image[0] != 1) {
    throw InputError(path_, " takes pictures of ", channels_, " channels, but the data's have ", image[0],
                     '.');
  }
  if (size_.empty())
    size_ = {exported[2] > 0 ? exported[2] : image[1], exported[3] > 0 ? exported[3] : image[2]};
  if ((exported[2] > 0 && exported[2] != size_[0]) || (exported[3] > 0 && exported[3] != size_[1])) {
    throw InputError("size is ", graft::to_string(size_), ", but ", path_,
                     " was exported for another; leave size out, or export it with a free height and width.");
  }
  if (channels_ == 3 && mean_.empty() && deviation_.empty()) {
    mean_ = {0.485, 0.456, 0.406};
    deviation_ = {0.229, 0.224, 0.225};
  }
  for (const std::vector<double>* values : {&mean_, &deviation_}) {
    if (values->size() != 1 && std::ssize(*values) != channels_) {
      throw InputError("give both mean and std, as ", path_,
                       " was trained with: one number each, or one for each of its ", channels_,
                       " channels.");
    }
  }
}

void FeatureExtractor::build(const graft::Builder& builder) {
  const Shape image = builder.shape("image");
  if (image.size() != 3)
    throw InputError("it compares pictures [C, H, W], but the data's are ", graft::to_string(image), '.');
  const graft::Map options;
  options.set("plugin", "exported");
  options.set("task", "regression");
  options.set("path", path_);
  options.set("train_in_eval_mode", true);
  if (!output_.empty()) options.set("output", output_);
  const graft::Map any_pictures;
  any_pictures.set("shape.image", Shape{-1, -1, -1});
  const Shape exported = with_own_keys([&] {
    network_ = builder.create_model(options, any_pictures);
    return network_.function("input_shape")(graft::Map()).integers("shape");
  });

  settle_input(exported, image);
  of_data_ = graft::PixelScale(builder.data());
  of_network_ = graft::PixelScale(mean_, deviation_);
  description_ = graft::str(path_, " (weights ", network_.text("hash"), output_.empty() ? "" : ", output ",
                            output_, "), at ", size_[0], 'x', size_[1], " with mean ", list_text(mean_),
                            " and std ", list_text(deviation_));
  graft::info("features ", description_);
}

Tensor FeatureExtractor::features_of(const Tensor& pixels) const {
  if (pixels.dim() != 4 || (pixels.size(1) != 1 && pixels.size(1) != channels_)) {
    throw InputError("it compares pictures [N, ", channels_, ", H, W], but it is given ",
                     graft::to_string(pixels.shape()), '.');
  }
  // As a file would hold them.
  Tensor input = round(pixels.clamp(0, 1) * 255) / 255;
  if (Shape{input.size(2), input.size(3)} != size_)
    input = _upsample_bilinear2d_aa(input, size_, false, std::nullopt);
  input = of_network_.from_pixels(input.expand({-1, channels_, -1, -1}));
  const Tensor output = with_own_keys([&] { return network_.function("forward")(input); }).to(DType::f32);
  // Tokens [N, T, D] and maps [N, D, H, W] are averaged.
  if (output.dim() == 3) return output.mean(1);
  return output.dim() > 3 ? output.flatten(2).mean(2) : output.reshape({output.size(0), -1});
}

FeatureExtractor::Features FeatureExtractor::operator()(const graft::Slot& input) const {
  if (input.kind() == GRAFT_SLOT_PAIR) {
    return {features_of(of_data_.to_pixels(input, "prediction")),
            features_of(of_data_.to_pixels(input, "target"))};
  }
  return {features_of(input["generated"]), features_of(of_data_.to_pixels(input["real"]))};
}

void FeatureExtractor::describe(const graft::Context& context, int64_t samples, int64_t features) const {
  if (samples < 2) throw InputError("it needs at least 2 validation samples.");
  context.emit_text("features", graft::str(samples, " pictures on each side, as ", features, " features of ",
                                           description_, '\n'));
}

}  // namespace metrics
