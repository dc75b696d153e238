// random_erasing (Zhong et al., arXiv:1708.04896), on the normalised pictures of a batch.
#include <charconv>

#include "common.h"

namespace transforms {
namespace {

constexpr int64_t erasing_attempts = 10;

/// Empty for "random".
std::vector<double> read_erased_value(const Options& options) {
  const std::vector<std::string> words = options.texts(
      "value",
      "What the box gets, after normalising: a number, one for each channel, or 'random' for Gaussian noise. "
      "By default 0, the mean colour.");
  if (words.empty()) return {0};
  std::vector<double> values;
  if (words == std::vector<std::string>{"random"}) return values;
  for (const std::string& word : words) {
    double value = 0;
    const char* const end = word.data() + word.size();
    const auto [stop, failure] = std::from_chars(word.data(), end, value);
    if (failure != std::errc() || stop != end || !std::isfinite(value))
      throw InputError("value must be numbers or 'random', but it has '", word, "'.");
    values.push_back(value);
  }
  return values;
}

class RandomErasing {
 public:
  explicit RandomErasing(const Options& options)
      : probability_(read_probability(options, 0.5)),
        areas_(interval_of(options.reals("scale", {0.02, 0.33}, {0, 1},
                                         "The range of the box's share of the picture's area."),
                           "scale")),
        ratios_(interval_of(
            options.reals("ratio", {0.3, 3.3}, {1e-3, 1e3}, "The range of the box's height over its width."),
            "ratio")),
        values_(read_erased_value(options)) {}

  void open(const Map& data) {
    const int64_t channels = picture_shape(data)[0];
    if (!values_.empty()) color_ = Tensor::from(by_channel(values_, channels, "value"), {-1, 1, 1});
  }

  void on_batch(const Context& context, const Map& batch) const {
    const Tensor images = batch["image"];
    const int64_t height = images.size(2);
    const int64_t width = images.size(3);
    const auto uniform = [&](const char* name, int64_t count) {
      return context.uniform(name, {context.batch_size(), count}).to(DType::f64);
    };
    // All attempts are made at once, so that nothing waits for the device. The first that fits is kept.
    const Tensor areas = areas_.at(uniform("area", erasing_attempts)) * (height * width);
    const Tensor ratios = exp(ratios_.log().at(uniform("ratio", erasing_attempts)));
    const Tensor heights = round(sqrt(areas * ratios));
    const Tensor widths = round(sqrt(areas / ratios));
    const Tensor fits = (heights < height) & (widths < width);
    const Tensor kept = fits & (fits.cumsum(1) == 1) & (uniform("applies", 1) < probability_);

    const auto covered = [&](const char* name, const Tensor& lengths, int64_t whole) {
      const Tensor length = (lengths * kept).sum({1}, true);
      const Tensor start = floor(uniform(name, 1) * (whole + 1 - length));
      return between(graft::arange(whole), start, start + length);
    };
    const Tensor boxes = covered("top", heights, height).view({-1, 1, height, 1}) &
                         covered("left", widths, width).view({-1, 1, 1, width});
    const Tensor value = color_.defined() ? color_ : context.normal("value", images.shape());
    batch.set("image", where(boxes, value.to(images.dtype()), images));
  }

 private:
  double probability_;
  Interval areas_;
  Interval ratios_;
  std::vector<double> values_;
  Tensor color_;
};

}  // namespace

GRAFT_TRANSFORM(random_erasing, RandomErasing, "Paints over a random box in some of a batch's pictures.");

}  // namespace transforms
