// graft::pixel_mean and graft::scale_channels: squeeze-and-excitation, and layer scale.
#include "norm/column_sums.h"
#include "operators.h"
#include "streams.h"

namespace cpu_kernels {
namespace {

using graft::Format;

bool is_images(const Operand& x) { return x.usable() && x.is_channels_last() && x.shape[1] >= 4; }

/// Where the channels are: along the last axis of contiguous tokens, or the second of channels-last images.
struct Channels {
  Channels(const Operand& x, const Operand& factors)
      : are_last(x.rank() >= 3 && factors.rank() >= 1 && factors.shape.back() > 1),
        format(are_last ? Format::contiguous : Format::channels_last) {}

  /// Whether the factors are one for each channel, of all the samples or of each.
  bool fit(const Operand& x, const Operand& factors) const {
    if (!(are_last ? x.usable() && x.is_contiguous() && x.shape.back() >= 4 : is_images(x)) ||
        !factors.usable() || !factors.is_contiguous() || factors.rank() > x.rank())
      return false;
    Shape given(x.rank() - factors.rank(), 1);
    given.insert(given.end(), factors.shape.begin(), factors.shape.end());
    Shape wanted(x.rank(), 1);
    const size_t axis = are_last ? wanted.size() - 1 : 1;
    wanted[axis] = x.shape[axis];
    if (given[0] > 1) wanted[0] = x.shape[0];
    return given == wanted;
  }

  /// A column for each channel.
  AnyMatrix of(const Operand& x) const { return are_last ? rows_of(x) : pixels_of(x); }

  bool are_last;
  Format format;
};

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
  const Operand input(args[0]);
  const Operand factors(args[1]);
  const Channels channels(input, factors);
  if (!channels.fit(input, factors) || !Operand(args[2]).is_optional(input.shape)) return {};
  const Operand residual = Operand(args[2]).in_format(channels.format);
  const Operand y =
      Operand::make(input.shape, residual.promoted(factors.promoted(input.dtype)), channels.format);
  const AnyMatrix x = channels.of(input);
  const bool streams = streaming_pays(channels.of(y));
  RowTasks(x, factors.count() / x.columns).run([&](Index set, Range rows) {
    scale_rows(x, rows, factors.numbers + (set * x.columns), channels.of(residual), channels.of(y),
               Writer(streams));
  });
  return {y.tensor, Tensor()};
}

Results scale_channels_backward(Arguments args) {
  const Backward back(args);
  const Operand input(args[0]);
  const Operand factors(args[1]);
  const Channels channels(input, factors);
  const Operand gradient = back.gradient.in_format(channels.format);
  const Operand of_x = Operand::make(input.shape, input.dtype, channels.format);
  const AnyMatrix x = channels.of(input);
  const AnyMatrix g = channels.of(gradient);
  const bool streams = streaming_pays(channels.of(of_x));
  const std::vector<double> totals =
      RowTasks(x, factors.count() / x.columns).sum(x.columns, [&](Index set, Range all, double* total) {
        float* sums = zeroed_sums(1, x.columns);
        const Writer write(streams);
        for (Index first = all.begin; first < all.end; first += 8) {
          const Range rows{first, std::min(first + 8, all.end)};
          add_rows<1>(rows, x.columns, sums, [x, g](Index i, Index j, Index n) {
            return std::array{load(x.row(i) + j, n) * load(g.row(i) + j, n)};
          });
          scale_rows(g, rows, factors.numbers + (set * x.columns), {}, channels.of(of_x), write);
        }
        add_sums(total, sums, 1, x.columns);
      });
  const Operand of_factors = Operand::make(factors.shape);
  std::ranges::copy(totals, of_factors.data);
  return {of_x.tensor, of_factors.as(factors.dtype).tensor, gradient.tensor};
}

}  // namespace cpu_kernels
