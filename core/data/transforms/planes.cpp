// The image transforms for what is not 8-bit pixels: pictures of floats, and masks and other fields that
// must move with their picture. This header keeps LibTorch out of the data row.
#include <ATen/ops/_upsample_bicubic2d_aa.h>
#include <ATen/ops/_upsample_bilinear2d_aa.h>
#include <ATen/ops/adaptive_avg_pool2d.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/tensor.h>

#include <cmath>

#include "base/error.h"
#include "data/transforms/image_pipeline.h"
#include "tensor/tensor.h"

namespace graft::core {
namespace {

/// Of the last two axes.
Tensor resized(const Tensor& part, Size size, Filter filter) {
  if (part.size(-2) == size.height && part.size(-1) == size.width) return part;
  if (!part.is_floating_point()) {
    const auto nearest = [](int64_t from, int64_t to) {
      return at::arange(1, 2 * to, 2, at::kLong).mul(from).div(2 * to, "floor");
    };
    return part.index_select(-2, nearest(part.size(-2), size.height))
        .index_select(-1, nearest(part.size(-1), size.width));
  }
  const Tensor batch = part.reshape({1, -1, part.size(-2), part.size(-1)}).to(at::kFloat);
  const std::array sides{size.height, size.width};
  Tensor result;
  if (filter == Filter::box) result = at::adaptive_avg_pool2d(batch, sides);
  if (filter == Filter::bilinear) result = at::_upsample_bilinear2d_aa(batch, sides, false);
  if (filter == Filter::bicubic) result = at::_upsample_bicubic2d_aa(batch, sides, false);
  Shape shape = part.sizes().vec();
  std::ranges::copy(sides, shape.end() - 2);
  return result.reshape(shape).to(part.scalar_type());
}

/// Applies a plan to the last two axes, which are `scale` times those of the plan's picture.
Tensor warped(const Tensor& planes, const ImagePlan& plan, double scale, Filter filter) {
  const auto place = [&](int64_t pixels) -> int64_t {
    return std::llround(scale * static_cast<double>(pixels));
  };
  const auto extent = [&](Size size) {
    return Size{std::max<int64_t>(place(size.width), 1), std::max<int64_t>(place(size.height), 1)};
  };
  const Size source = extent(plan.source.size);
  const int64_t top = std::min(place(plan.source.top), planes.size(-2) - source.height);
  const int64_t left = std::min(place(plan.source.left), planes.size(-1) - source.width);
  const Tensor whole = resized(planes.narrow(-2, top, source.height).narrow(-1, left, source.width),
                               extent(plan.resized), filter);

  const Size window = extent(plan.window.size);
  const int64_t x = place(plan.window.left);
  const int64_t y = place(plan.window.top);
  const int64_t margin =
      std::max({int64_t{0}, -x, -y, x + window.width - whole.size(-1), y + window.height - whole.size(-2)});
  const Tensor result = at::constant_pad_nd(whole, {margin, margin, margin, margin})
                            .narrow(-2, y + margin, window.height)
                            .narrow(-1, x + margin, window.width);
  return plan.flip ? result.flip(-1) : result;
}

/// How many times the picture's size a grid is; 0 if it is no whole multiple or part.
double scale_of(int64_t height, int64_t width, Size full) {
  constexpr int64_t least_side = 8;  // A matrix of 4 x 4 is no picture.
  if (Size{width, height} == full) return 1;
  const bool whole = std::min(height, width) >= least_side && height * full.width == width * full.height &&
                     (height % full.height == 0 || full.height % height == 0);
  return whole ? static_cast<double>(height) / static_cast<double>(full.height) : 0;
}

Tensor column(const std::vector<double>& values) {
  return at::tensor(values).to(at::kFloat).view({-1, 1, 1});
}

}  // namespace

Array as_planes(const Array& picture) {
  const Tensor values = to_tensor(picture).to(at::kFloat);
  if (values.numel() == 0 || values.dim() < 2 || values.dim() > 3) {
    throw InputError("an 'image' must be [H, W], [H, W, C] or [C, H, W], but it is ",
                     shape_text(picture.shape()));
  }
  if (values.dim() == 2) return to_array(values.unsqueeze(0));
  const bool channels_last = values.size(0) > 4 && values.size(2) <= 4;
  return to_array(channels_last ? values.permute({2, 0, 1}) : values);
}

Array transform_planes(const Array& planes, const ImagePipeline& pipeline, const ImagePlan& plan) {
  Tensor picture = warped(to_tensor(planes), plan, 1, pipeline.filter());
  const int64_t channels = pipeline.channels().value_or(picture.size(0));
  if (picture.size(0) == 3 && channels == 1)
    picture = picture.mul(column({0.299, 0.587, 0.114})).sum(0, true);
  if (picture.size(0) != 1 && picture.size(0) != channels)
    throw InputError("an 'image' of ", picture.size(0), " channels cannot be given ", channels);
  picture = picture.expand({channels, -1, -1});
  if (pipeline.normalises())
    picture = picture.sub(column(pipeline.mean(channels))).div(column(pipeline.deviation(channels)));
  return to_array(picture);
}

bool lies_on_picture(const Shape& field, Size picture) {
  return field.size() >= 2 && (scale_of(field[field.size() - 2], field.back(), picture) > 0 ||
                               (field.size() == 3 && scale_of(field[0], field[1], picture) > 0));
}

Array moved_with_picture(const Array& field, const ImagePlan& plan) {
  const Shape& shape = field.shape();
  if (shape.size() < 2 || field.size() == 0) return field;
  if (const double scale = scale_of(shape[shape.size() - 2], shape.back(), plan.full); scale > 0)
    return to_array(warped(to_tensor(field), plan, scale, Filter::bilinear));
  const double scale = shape.size() == 3 ? scale_of(shape[0], shape[1], plan.full) : 0;
  if (scale == 0) return field;
  return to_array(
      warped(to_tensor(field).permute({2, 0, 1}), plan, scale, Filter::bilinear).permute({1, 2, 0}));
}

}  // namespace graft::core
