// The options of the image transforms: what a config states, and what it inherits.
#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "data/transforms/image_pipeline.h"

namespace graft::core {
namespace {

using Type = Option::Type;

constexpr double longest_side = 16384;
const std::vector<double> usual_area{0.08, 1};
const std::vector<double> usual_aspect{0.75, 4.0 / 3};
constexpr const char* channels_help =
    "1 for grey, 3 for RGB. By default, files give 3 and arrays what they have.";

Option list_of(const char* name, Type type, Json fallback, Range range, const char* help) {
  return {.name = name,
          .type = type,
          .list = true,
          .fallback = std::move(fallback),
          .range = range,
          .help = help};
}

/// Checks a list that gives a range, and completes one that is a single number.
template <class T>
std::vector<T> read_range(const TransformOptions& options, const Option& option) {
  std::vector<T> values = options.read(option);
  if (values.size() == 1) values.push_back(values[0]);
  if (values.empty() ? !option.fallback.empty() : values.size() != 2 || values[0] > values[1])
    options.section().fail(option.name, "must be one number, or [least, most].");
  return values;
}

/// Whether the config states something else than it would inherit. One number stands for two.
bool departs(const TransformOptions& options, const Option& option) {
  if (!options.section().has(option.name) || !options.inherits(option.name)) return false;
  const Json own = options.read(option);
  const Json& other = options.inherited(option.name);
  return own.empty() != other.empty() ||
         (!own.empty() && (own.front() != other.front() || own.back() != other.back()));
}

}  // namespace

ImagePipeline::ImagePipeline(const Section& section, InheritedOptions defaults, bool may_be_floats)
    : section_(section) {
  TransformOptions options(section, std::move(defaults));
  read_geometry(options);
  flip_ = options.read({.name = "flip",
                        .type = Type::flag,
                        .fallback = false,
                        .help = "Mirror left to right, half of the time."});
  filter_ = options.read({.name = "filter",
                          .fallback = "bilinear",
                          .choices = {"bilinear", "bicubic", "box"},
                          .help = "The antialiased filter for resizing."});
  fast_decode_ = options.read(
      {.name = "fast_decode",
       .type = Type::flag,
       .fallback = true,
       .help = "Decode a JPEG smaller where that still leaves twice the pixels needed each way."});
  read_colours(options, may_be_floats);
}

void ImagePipeline::read_geometry(TransformOptions& options) {
  const Option size =
      list_of("size", Type::integer, Json::array(), {1, longest_side},
              "The side of the result, or [height, width]. By default, whatever the other steps give.");
  const Option resize = list_of("resize", Type::integer, Json::array(), {0, longest_side},
                                "The short side before cropping, or [least, most] to draw it; 0 does not "
                                "resize. By default, just enough to cover `size`.");
  const Option pad{.name = "pad",
                   .type = Type::integer,
                   .fallback = 0,
                   .range = {0, longest_side},
                   .help = "Black pixels added on every side, after resizing."};
  const Option crop{.name = "crop",
                    .fallback = "center",
                    .choices = {"center", "random", "random_resized", "none"},
                    .help = "How the picture comes to `size`; `none` stretches it."};
  // These steps make sense only together, so a config that departs in one has a geometry of its own.
  if (departs(options, pad) && options.read(pad) > options.inherited("pad") && !section_.has("crop"))
    options.disinherit({"size"});  // The padding is meant to enlarge the picture.
  if (departs(options, size) || departs(options, resize) || departs(options, pad) || departs(options, crop))
    options.disinherit({"box", "resize", "pad", "crop"});

  const std::vector<int64_t> sides = options.read(size);
  if (sides.size() > 2) section_.fail("size", "must be one number, or [height, width].");
  if (!sides.empty()) size_ = Size{sides.back(), sides.front()};
  box_ = options
             .read(list_of("box", Type::integer, Json::array(), {0, 1e9},
                           "[top, left, height, width] of a fixed part that is cut out first."))
             .get<std::vector<int64_t>>();
  short_side_ = read_range<int64_t>(options, resize);
  pad_ = options.read(pad);
  crop_ = options.read(crop);
  area_ = read_range<double>(options, list_of("area", Type::real, usual_area, {0, 1, true},
                                              "For random_resized: the share of the picture that is kept."));
  aspect_ = read_range<double>(options, list_of("aspect", Type::real, usual_aspect, {0.001, 1000},
                                                "For random_resized: width over height of that part."));

  if (!size_ && crop_ != "center") section_.fail("crop", "needs `size`.");
  if (!box_.empty() && (box_.size() != 4 || box_[2] == 0 || box_[3] == 0))
    section_.fail("box", "must be [top, left, height, width].");
  if (!short_side_.empty() && crop_ == "random_resized")
    section_.fail("resize", "has no effect with crop: random_resized; remove it.");
}

void ImagePipeline::read_colours(TransformOptions& options, bool may_be_floats) {
  // Left empty, they follow the training data, or are 0.5 for 8-bit pixels.
  const Json half = may_be_floats || !options.is_saved() ? Json() : Json::array({0.5});
  const auto numbers = [&](const char* name, Range range, const char* help) {
    const Json values = options.read(list_of(name, Type::real, half, range, help));
    if (values.is_array() && values.empty()) section_.fail(name, "needs at least one number.");
    return values.is_null() ? std::vector<double>() : values.get<std::vector<double>>();
  };
  if (section_.has("channels")) {
    // Grey pictures get the mean of the numbers that were meant for colours.
    const std::optional<int64_t> stated = section_.optional_integer("channels", {1, 4096}, channels_help);
    for (const char* name : {"mean", "std"}) {
      if (stated != 1 || !options.inherits(name)) continue;
      const std::vector<double> all = options.inherited(name);
      options.inherit(name, std::accumulate(all.begin(), all.end(), 0.0) / static_cast<double>(all.size()));
    }
  }
  mean_ = numbers("mean", {}, "Subtracted from pixels in [0, 1]; one number, or one for each channel.");
  deviation_ = numbers("std", Range::positive(), "What they are then divided by.");
  if (options.inherits("channels") && options.inherited("channels") == 1 &&
      std::max(mean_.size(), deviation_.size()) > 1)
    options.disinherit({"channels"});
  const Json channels =
      options.read({.name = "channels", .type = Type::integer, .range = {1, 4096}, .help = channels_help});
  if (!channels.is_null()) channels_ = channels.get<int64_t>();
}

Json ImagePipeline::fixed_options() const {
  Json fixed = {{"size", size_ ? Json{size_->height, size_->width} : Json::array()},
                {"box", box_},
                {"resize", short_side_.empty() ? Json::array() : Json::array({short_side_[0]})},
                {"pad", pad_},
                {"crop", crop_ == "none" ? "none" : "center"},
                {"filter", filter_},
                {"fast_decode", fast_decode_}};
  if (channels_) fixed["channels"] = *channels_;
  if (!mean_.empty()) fixed["mean"] = mean_;
  if (!deviation_.empty()) fixed["std"] = deviation_;
  return fixed;
}

Json ImagePipeline::fixed_options(const Json& description) const {
  const Shape shape = description.at("shape.image");
  Json fixed = (size_ ? *this : for_input(Size{shape.at(2), shape.at(1)})).fixed_options();
  fixed.update({{"box", box_},
                {"channels", shape.at(0)},
                {"mean", description.at("mean")},
                {"std", description.at("std")}});
  return fixed;
}

void ImagePipeline::follow(const Json& training) {
  if (!training.contains("mean") || !training.contains("std")) return;
  const Shape shape = training.value("shape.image", Shape());
  if (!channels_ && shape.size() == 3 && std::max(std::ssize(mean_), std::ssize(deviation_)) <= shape[0])
    channels_ = shape[0];
  if (mean_.empty()) training["mean"].get_to(mean_);
  if (deviation_.empty()) training["std"].get_to(deviation_);
}

void ImagePipeline::check_effect() const {
  if (crop_ == "random_resized") return;
  const std::string complaint =
      str("has no effect with crop: ", crop_, "; remove it, or use random_resized.");
  if (area_ != usual_area) section_.fail("area", complaint);
  if (aspect_ != usual_aspect) section_.fail("aspect", complaint);
}

void ImagePipeline::check_scale() const {
  const auto check = [&](const char* name, const std::vector<double>& values, double most) {
    if (std::ranges::all_of(values, [&](double value) { return std::abs(value) <= most; })) return;
    std::vector<std::string> scaled;
    scaled.reserve(values.size());
    for (const double value : values) scaled.push_back(rounded(value / 255));
    section_.fail(name,
                  str("is [", join(values), "], as for pixels from 0 to 255, but graft's go from 0 to 1.",
                      " Divide it by 255: [", join(scaled), "]."));
  };
  check("mean", mean_, 1);
  check("std", deviation_, 4);
}

Filter ImagePipeline::filter() const {
  if (filter_ == "box") return Filter::box;
  return filter_ == "bicubic" ? Filter::bicubic : Filter::bilinear;
}

std::vector<double> ImagePipeline::by_channel(const std::vector<double>& values, const char* name,
                                              int64_t channels) const {
  if (std::ssize(values) == channels) return values;
  if (values.size() > 1)
    section_.fail(name, str("has ", values.size(), " numbers, but the images have ", channels, " channels."));
  std::vector<double> repeated(static_cast<size_t>(channels), values.empty() ? 0.5 : values[0]);
  return repeated;
}

}  // namespace graft::core
