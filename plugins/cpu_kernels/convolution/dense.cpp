// Convolutions that are linear layers.
#include "convolution/convolution.h"

namespace cpu_kernels {
namespace {

/// A row for each pixel of channels-last images, or else for each image.
AnyMatrix flattened(const Images& images) {
  if (images.pixel_stride == 1)
    return {images.data, images.count, images.channels * images.pixels(), images.image_stride};
  return {images.data, images.count * images.pixels(), images.channels, images.pixel_stride};
}

bool is_linear(const Convolution& conv) {
  if (!plain_products_pay()) return false;
  if (conv.has_channels_inside()) {
    return conv.vertical == Axis() && conv.horizontal == Axis() &&
           std::min(conv.x.channels, conv.y.channels) > 1;
  }
  return conv.y.pixels() == 1 && conv.vertical == Axis{conv.x.height, conv.vertical.stride} &&
         conv.horizontal == Axis{conv.x.width, conv.horizontal.stride};
}

/// c = bias + a·b + residual. The residual may be absent, or lies as c does.
void add_up(const AnyMatrix& a, const AnyMatrix& b, const AnyMatrix& c, const AnyPanels& bias,
            Numbers residual) {
  Multiplication product{a, b, panels_of(c), bias};
  if (residual != nullptr)
    product.extras.finish = for_rows_of(add_to, c, AnyMatrix{residual, c.rows, c.columns, c.row_stride});
  multiply_in_parallel({product});
}

void linear_layer(const AnyMatrix& a, const AnyMatrix& b, const Images& result, const float* bias,
                  Numbers residual) {
  std::vector<float> spread;
  for (Index k = 0; bias != nullptr && k < result.channels; ++k)
    spread.insert(spread.end(), b.columns / result.channels, bias[k]);
  add_up(a, b, flattened(result), {bias == nullptr ? nullptr : spread.data(), 0}, residual);
}

/// A product transposes its a, so with many rows that should be the narrower image.
void correlate_rows(const Convolution& conv) {
  const AnyMatrix x = flattened(conv.x);
  const AnyMatrix y = flattened(conv.y);
  if (y.columns <= x.columns || y.rows < 4 * x.columns || conv.weight.is_narrow()) {
    multiply_in_parallel(
        {{y.transposed(), x, panels_of(conv.weight_matrix()), {}, {.row_sums = conv.in_passing.sums}}});
    return;
  }
  const Operand memory = Operand::make({x.columns, y.columns});
  const Matrix turned = floats_of(rows_of(memory));
  multiply_in_parallel({{x.transposed(), y, panels_of(turned), {}, {.column_sums = conv.in_passing.sums}}});
  const Matrix weight = floats_of(conv.weight_matrix());
  run_ranges(divide_up(y.columns, line), 16 * line * x.columns, [&](Range panels) {
    const Range outputs{panels.begin * line, std::min(panels.end * line, y.columns)};
    transpose(turned.block({0, x.columns}, outputs), weight.block(outputs, {0, x.columns}));
  });
}

/// A row for each channel of one contiguous image.
AnyMatrix planes_of(const Images& images, Index image) {
  return {images.at(image, 0), images.channels, images.pixels(), images.channel_stride};
}

void mix_planes(const AnyMatrix& weight, const Images& from, const Images& to, const float* bias,
                Numbers residual) {
  const RowBias start(bias, to.channels);
  for (Index image = 0; image < to.count; ++image) {
    add_up(weight, planes_of(from, image), planes_of(to, image), start.panels(),
           residual == nullptr ? residual : residual + (image * to.image_stride));
  }
}

void correlate_planes(const Convolution& conv) {
  const AnyPanels total = panels_of(conv.weight_matrix());
  float* all_sums = conv.in_passing.sums;
  std::vector<float> sums(conv.y.channels);
  for (Index image = 0; image < conv.y.count; ++image) {
    multiply_in_parallel({{planes_of(conv.y, image),
                           planes_of(conv.x, image).transposed(),
                           total,
                           image == 0 ? AnyPanels() : total,
                           {.row_sums = image == 0 || all_sums == nullptr ? all_sums : sums.data()}}});
    if (image > 0 && all_sums != nullptr) add_to(all_sums, sums.data(), conv.y.channels);
  }
}

}  // namespace

constexpr Algorithm dense{.name = "cpu_kernels::dense",
                          .suits = is_linear,
                          .compute_y =
                              [](const Convolution& conv, const float* bias) {
                                linear_layer(flattened(conv.x), conv.weight_matrix().transposed(), conv.y,
                                             bias, conv.in_passing.residual);
                              },
                          .compute_x =
                              [](const Convolution& conv, const float* bias) {
                                linear_layer(flattened(conv.y), conv.weight_matrix(), conv.x, bias, nullptr);
                              },
                          .compute_weight = correlate_rows,
                          .adds_to_weight = false,
                          .adds_residual = true,
                          .sums_y = true};

constexpr Algorithm pointwise{
    .name = "cpu_kernels::pointwise",
    .suits =
        [](const Convolution& conv) {
          // The threads share each image, so one must be enough work for many.
          return plain_products_pay() && !conv.has_channels_inside() && conv.vertical == Axis() &&
                 conv.horizontal == Axis() && conv.y.pixels() >= 2048 &&
                 conv.work() / conv.y.count >= 1 << 24;
        },
    .compute_y =
        [](const Convolution& conv, const float* bias) {
          mix_planes(conv.weight_matrix(), conv.x, conv.y, bias, conv.in_passing.residual);
        },
    .compute_x =
        [](const Convolution& conv, const float* bias) {
          mix_planes(conv.weight_matrix().transposed(), conv.y, conv.x, bias, nullptr);
        },
    .compute_weight = correlate_planes,
    .adds_residual = true,
    .sums_y = true};

}  // namespace cpu_kernels
