#include "data/transforms/image_pipeline.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "base/error.h"

namespace graft::core {
namespace {

double to_double(int64_t number) { return static_cast<double>(number); }

/// A copy of `part`, with black where that lies outside the image.
Image cut(const Image& image, const Rectangle& part) {
  if (part.left == 0 && part.top == 0 && part.size == image.size()) return image;
  const int64_t channels = image.channels();
  const int64_t left = std::max<int64_t>(part.left, 0);
  const int64_t right = std::min(part.left + part.size.width, image.width());
  Image result(part.size, channels);
  std::memset(result.pixels.data(), 0, result.pixels.bytes());
  for (int64_t y = std::max<int64_t>(part.top, 0);
       y < std::min(part.top + part.size.height, image.height()) && left < right; ++y) {
    std::copy_n(image.row(y) + (left * channels), (right - left) * channels,
                result.row(y - part.top) + ((left - part.left) * channels));
  }
  return result;
}

Image mirrored(const Image& image) {
  const int64_t channels = image.channels();
  const int64_t width = image.width();
  Image result(image.size(), channels);
  for (int64_t y = 0; y < image.height(); ++y) {
    const uint8_t* from = image.row(y);
    uint8_t* to = result.row(y) + (width * channels);
    for (int64_t x = 0; x < width; ++x) {
      to -= channels;
      for (int64_t c = 0; c < channels; ++c) to[c] = *from++;
    }
  }
  return result;
}

/// Grey is repeated; colour becomes luma by ITU-R 601, rounded as Pillow rounds it.
Image with_channels(const Image& image, int64_t channels) {
  if (image.channels() == channels) return image;
  if (image.channels() != 1 && channels != 1)
    throw Error("cannot turn colour images into ", channels, " channels; use 1 or 3");
  Image result(image.size(), channels);
  const uint8_t* from = image.row(0);
  uint8_t* to = result.row(0);
  for (int64_t i = image.width() * image.height(); i > 0; --i) {
    if (channels == 1) {
      *to++ = static_cast<uint8_t>(((from[0] * 19595) + (from[1] * 38470) + (from[2] * 7471) + 32768) >> 16);
      from += 3;
    } else {
      to = std::fill_n(to, channels, *from++);
    }
  }
  return result;
}

/// `visible`, a part of the plan's resized picture.
Image resampled(const Image& image, const ImagePlan& plan, const Rectangle& visible, Filter filter) {
  // The source is cut out first, so that no pixel beyond it bleeds in.
  const double x_shrink = to_double(image.width()) / to_double(plan.full.width);
  const double y_shrink = to_double(image.height()) / to_double(plan.full.height);
  const Region exact{to_double(plan.source.left) * x_shrink, to_double(plan.source.top) * y_shrink,
                     to_double(plan.source.size.width) * x_shrink,
                     to_double(plan.source.size.height) * y_shrink};
  const auto left = static_cast<int64_t>(exact.left);
  const auto top = static_cast<int64_t>(exact.top);
  const Image source = cut(
      image, {left,
              top,
              {std::min(static_cast<int64_t>(std::ceil(exact.left + exact.width)), image.width()) - left,
               std::min(static_cast<int64_t>(std::ceil(exact.top + exact.height)), image.height()) - top}});
  if (source.size() == plan.resized) return cut(source, visible);

  const double x_step = exact.width / to_double(plan.resized.width);
  const double y_step = exact.height / to_double(plan.resized.height);
  Region region{exact.left - to_double(left) + (to_double(visible.left) * x_step),
                exact.top - to_double(top) + (to_double(visible.top) * y_step), 0, 0};
  region.width = std::min(to_double(visible.size.width) * x_step, to_double(source.width()) - region.left);
  region.height = std::min(to_double(visible.size.height) * y_step, to_double(source.height()) - region.top);
  return resize(source, region, visible.size, filter);
}

}  // namespace

ImagePipeline ImagePipeline::for_input(std::optional<Size> result) const {
  ImagePipeline fixed = *this;
  fixed.box_.clear();
  fixed.flip_ = false;
  fixed.size_ = result;
  if (crop_ != "none" || !result) fixed.crop_ = "center";
  if (!result) {
    fixed.short_side_.clear();
    fixed.pad_ = 0;
  } else if (!short_side_.empty() && short_side_[0] > 0) {
    fixed.short_side_[1] = short_side_[0];
  } else if (!size_) {  // The data has one size of its own, inside the padding.
    fixed.short_side_.assign(2, std::max<int64_t>(1, std::min(result->width, result->height) - (2 * pad_)));
  } else if (!short_side_.empty()) {
    fixed.short_side_[1] = 0;
    fixed.shrink_to_ = result;
  }
  return fixed;
}

ImagePipeline ImagePipeline::uncropped() const {
  ImagePipeline whole = for_input(std::nullopt);
  whole.box_ = box_;
  whole.flip_ = flip_;
  return whole;
}

Rectangle ImagePipeline::random_part(const Rectangle& whole, Random& random) const {
  constexpr int attempts = 10;
  const auto [width, height] = whole.size;
  for (int attempt = 0; attempt < attempts; ++attempt) {
    const double area = to_double(width * height) * random.uniform(area_[0], area_[1]);
    const double aspect = std::exp(random.uniform(std::log(aspect_[0]), std::log(aspect_[1])));
    const Size part{std::llround(std::sqrt(area * aspect)), std::llround(std::sqrt(area / aspect))};
    if (part.width < 1 || part.width > width || part.height < 1 || part.height > height) continue;
    return {whole.left + random.below(width - part.width + 1),
            whole.top + random.below(height - part.height + 1), part};
  }
  // The largest central part whose shape is allowed.
  const double aspect = std::clamp(to_double(width) / to_double(height), aspect_[0], aspect_[1]);
  const Size part{std::clamp<int64_t>(std::llround(to_double(height) * aspect), 1, width),
                  std::clamp<int64_t>(std::llround(to_double(width) / aspect), 1, height)};
  return {whole.left + ((width - part.width) / 2), whole.top + ((height - part.height) / 2), part};
}

Size ImagePipeline::scaled_size(Size source, Random& random) const {
  const auto covering = [&](Size size) {
    return std::max(to_double(size.width) / to_double(source.width),
                    to_double(size.height) / to_double(source.height));
  };
  double scale = shrink_to_ ? std::min(1.0, covering(*shrink_to_)) : 1;
  if (!short_side_.empty()) {
    if (crop_ == "none" && size_) source = *size_;  // Stretched to that shape, and then cropped.
    const int64_t side = short_side_[0] + random.below(short_side_[1] - short_side_[0] + 1);
    if (side > 0) scale = to_double(side) / to_double(std::min(source.width, source.height));
  } else if (size_) {
    if (crop_ == "random_resized" || crop_ == "none") return *size_;
    scale = covering(*size_);
  }
  return {std::llround(to_double(source.width) * scale), std::llround(to_double(source.height) * scale)};
}

ImagePlan ImagePipeline::plan(Size full, Key key) const {
  Random random(key);
  ImagePlan plan{.full = full, .source = {0, 0, full}};
  if (!box_.empty()) {
    plan.source = {box_[1], box_[0], {box_[3], box_[2]}};
    if (box_[1] + box_[3] > full.width || box_[0] + box_[2] > full.height) {
      throw InputError("at ", full.width, " x ", full.height, " pixels it is too small for ",
                       section_.key("box"));
    }
  }
  if (crop_ == "random_resized") plan.source = random_part(plan.source, random);
  plan.resized = scaled_size(plan.source.size, random);

  const Size padded{plan.resized.width + (2 * pad_), plan.resized.height + (2 * pad_)};
  plan.window.size = size_.value_or(padded);
  const auto offset = [&](int64_t room) {
    return (crop_ == "random" && room > 0 ? random.below(room + 1) : room / 2) - pad_;
  };
  plan.window.left = offset(padded.width - plan.window.size.width);
  plan.window.top = offset(padded.height - plan.window.size.height);
  plan.flip = flip_ && random.below(2) == 1;

  const double needed = std::max(to_double(plan.resized.width) / to_double(plan.source.size.width),
                                 to_double(plan.resized.height) / to_double(plan.source.size.height));
  while (fast_decode_ && plan.decode_scale > 0.125 && plan.decode_scale / 2 >= 2 * needed)
    plan.decode_scale /= 2;
  return plan;
}

Image ImagePipeline::apply(const Image& image, const ImagePlan& plan, int64_t channels) const {
  const Rectangle& window = plan.window;
  // At least one pixel, even if the window lies wholly in the padding.
  const int64_t left = std::clamp<int64_t>(window.left, 0, plan.resized.width - 1);
  const int64_t top = std::clamp<int64_t>(window.top, 0, plan.resized.height - 1);
  const int64_t right = std::clamp(window.left + window.size.width, left + 1, plan.resized.width);
  const int64_t bottom = std::clamp(window.top + window.size.height, top + 1, plan.resized.height);
  const Image visible = resampled(image, plan, {left, top, {right - left, bottom - top}}, filter());
  const Image result = cut(visible, {window.left - left, window.top - top, window.size});
  return with_channels(plan.flip ? mirrored(result) : result, channels);
}

Array ImagePipeline::levels(int64_t channels) const {
  // A small picture has fewer pixels than its tables have entries to compute, so a thread keeps the last.
  thread_local std::array<std::vector<double>, 2> made_for;
  thread_local Array tables;
  if (std::array wanted{mean(channels), deviation(channels)}; wanted != made_for) {
    const auto& [means, deviations] = wanted;
    tables = Array(DType::f32, {channels, 256});
    for (size_t i = 0; float& entry : tables.as<float>()) {
      entry =
          static_cast<float>(((static_cast<double>(i % 256) / 255) - means[i / 256]) / deviations[i / 256]);
      ++i;
    }
    made_for = std::move(wanted);
  }
  return tables;
}

void ImagePipeline::normalise(const Image& image, const Array& planes) const {
  const auto channels = static_cast<size_t>(image.channels());
  const Array tables = levels(image.channels());
  const std::span<const uint8_t> pixels = image.pixels.as<uint8_t>();
  auto out = planes.as<float>().begin();
  for (size_t c = 0; c < channels; ++c) {
    const std::span<const float> table = tables.as<float>().subspan(256 * c);
    for (size_t i = c; i < pixels.size(); i += channels) *out++ = table[pixels[i]];
  }
}

Image from_planes(const uint8_t* planes, Size size, int64_t channels) {
  Image image(size, channels);
  const int64_t count = size.width * size.height;
  auto pixel = image.pixels.as<uint8_t>().begin();
  for (int64_t i = 0; i < count; ++i) {
    for (int64_t c = 0; c < channels; ++c) *pixel++ = planes[(c * count) + i];
  }
  return image;
}

}  // namespace graft::core
