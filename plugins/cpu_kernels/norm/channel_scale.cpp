// graft::pixel_mean and graft::scale_channels on channels-last images: squeeze-and-excitation, and layer
// scale.
#include "norm/column_sums.h"
#include "operators.h"
#include "streams.h"

namespace cpu_kernels {
namespace {

using graft::Format;

bool is_images(const Operand& x) { return x.usable() && x.is_channels_last() && x.shape[1] >= 4; }

/// y = x·factors + residual, in some rows.
HWY_FLATTEN void scale_rows(const AnyMatrix x, Range rows, Numbers factors, const AnyMatrix residual,
                            const AnyMatrix y, const Writer& write) {
  for (Index i = rows.begin; i < rows.end; ++i) {
    for_vectors(x.columns, [&](Index j, Index n) {
      const Vec start = residual.data == nullptr ? splat(0) : load(residual.row(i) + j, n);
      write(y.row(i) + j, hn::MulAdd(load(x.row(i) + j, n), load(factors + j, n), start), n);
    });
  }
}

}  // namespace

Results pixel_mean_forward(Arguments args) {
  const Operand x(args[0]);
  if (!is_images(x)) return {};
  const Operand means = Operand::make({x.shape[0], x.shape[1], 1, 1});
  std::ranges::transform(
      column_sums(pixels_of(x), x.shape[0]), means.data,
      [pixels = static_cast<double>(x.shape[2] * x.shape[3])](double sum) { return sum / pixels; });
  return {means.as(x.dtype).tensor, Tensor()};
}

/// The gradient is the same for all pixels, so it takes no memory for them.
Results pixel_mean_backward(Arguments args) {
  const Operand x(args[0]);
  return {(Backward(args).gradient.tensor / (x.shape[2] * x.shape[3])).expand_as(x.tensor)};
}

Results scale_channels_forward(Arguments args) {
  const Operand x(args[0]);
  const Operand factors(args[1]);
  if (!is_images(x) || !factors.is_contiguous() || !Operand(args[2]).is_optional(x.shape)) return {};
  const Index channels = x.shape[1];
  if (!factors.has_shape(std::array<Index, 4>{x.shape[0], channels, 1, 1}) &&
      !factors.has_shape(std::array<Index, 4>{1, channels, 1, 1}) &&
      !factors.has_shape(std::array<Index, 3>{channels, 1, 1}))
    return {};
  const Operand residual = Operand(args[2]).in_format(Format::channels_last);
  const Operand y =
      Operand::make(x.shape, residual.promoted(factors.promoted(x.dtype)), Format::channels_last);
  const bool streams = streaming_pays(pixels_of(y));
  RowTasks(pixels_of(x), factors.count() / channels).run([&](Index set, Range rows) {
    scale_rows(pixels_of(x), rows, factors.numbers + (set * channels), pixels_of(residual), pixels_of(y),
               Writer(streams));
  });
  return {y.tensor, Tensor()};
}

Results scale_channels_backward(Arguments args) {
  const Backward back(args);
  const Operand input(args[0]);
  const Operand factors(args[1]);
  const Operand gradient = back.gradient.in_format(Format::channels_last);
  const Operand of_x = Operand::make(input.shape, input.dtype, Format::channels_last);
  const AnyMatrix x = pixels_of(input);
  const AnyMatrix g = pixels_of(gradient);
  const bool streams = streaming_pays(pixels_of(of_x));
  const std::vector<double> totals =
      RowTasks(x, factors.count() / x.columns).sum(x.columns, [&](Index set, Range all, double* total) {
        float* sums = zeroed_sums(1, x.columns);
        const Writer write(streams);
        for (Index first = all.begin; first < all.end; first += 8) {
          const Range rows{first, std::min(first + 8, all.end)};
          add_rows<1>(rows, x.columns, sums, [x, g](Index i, Index j, Index n) {
            return std::array{load(x.row(i) + j, n) * load(g.row(i) + j, n)};
          });
          scale_rows(g, rows, factors.numbers + (set * x.columns), {}, pixels_of(of_x), write);
        }
        add_sums(total, sums, 1, x.columns);
      });
  const Operand of_factors = Operand::make(factors.shape);
  std::ranges::copy(totals, of_factors.data);
  return {of_x.tensor, of_factors.as(factors.dtype).tensor, gradient.tensor};
}

}  // namespace cpu_kernels
