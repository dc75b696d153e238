// Max pooling and nearest-neighbour upsampling of channels-last images.
#include <bit>
#include <cmath>

#include "convolution/reach.h"
#include "operators.h"

namespace cpu_kernels {
namespace {

using graft::Format;

bool is_pooled_here(const Operand& x) {
  return x.usable() && x.is_channels_last() && !x.is_contiguous() && x.shape[2] * x.shape[3] < 1 << 24;
}

/// `options` are the kernel, the stride, the padding and the dilation. None if LibTorch would refuse them.
std::optional<Axis> pooling_axis(Arguments options, size_t axis, Index length) {
  const auto entry = [&](size_t option) {
    const std::span<const Index> list = integers(options[option == 1 && options[1].count == 0 ? 0 : option]);
    return list.empty() || list.size() > 2 ? -1 : list[std::min(axis, list.size() - 1)];
  };
  const Axis along{entry(0), entry(1), entry(2), entry(3)};
  const bool fits = along.kernel >= 1 && along.kernel < 1 << 12 && along.stride >= 1 && along.dilation == 1 &&
                    along.padding >= 0 && along.padding <= along.kernel / 2 &&
                    length + (2 * along.padding) >= along.kernel;
  return fits ? std::optional(along) : std::nullopt;
}

/// The first of the greatest numbers under a window, or its last NaN, and its pixel.
HWY_FLATTEN void pool_pixel(Numbers image, Index width, Index channels, const Reach down, const Reach across,
                            Numbers to, Index* places) {
  for_vectors(channels, [&](Index c, Index n) {
    Vec most = splat(-INFINITY);
    Vec place = splat(static_cast<float>((down.other * width) + across.other));
    for (Index row = down.other; row < down.other + down.count; ++row) {
      for (Index pixel = (row * width) + across.other, j = 0; j < across.count; ++pixel, ++j) {
        const Vec value = load(image + (pixel * channels) + c, n);
        const auto wins = hn::Or(value > most, hn::IsNaN(value));
        most = hn::IfThenElse(wins, value, most);
        place = hn::IfThenElse(wins, splat(static_cast<float>(pixel)), place);
      }
    }
    store(to + c, most, n);
    const hn::Repartition<Index, Floats> longs;
    const auto whole = hn::ConvertTo(hn::RebindToSigned<Floats>(), place);
    hn::StoreN(hn::PromoteLowerTo(longs, whole), longs, places + c, static_cast<size_t>(n));
    if (n > lanes / 2) {
      hn::StoreN(hn::PromoteUpperTo(longs, whole), longs, places + c + (lanes / 2),
                 static_cast<size_t>(n - (lanes / 2)));
    }
  });
}

/// The whole factor by which an axis grows, or 0 if there is none.
Index growth(Index from, Index to, const graft_value& scale) {
  const Index factor = to / from;
  const bool is_whole =
      to == factor * from && (scale.kind == GRAFT_VALUE_NONE || number(scale) == static_cast<double>(factor));
  // For other factors, LibTorch's rounding decides which pixel is nearest.
  return is_whole && std::has_single_bit(static_cast<uint64_t>(factor)) ? factor : 0;
}

/// Calls `move(small, large, is_first)` with each pixel of `large` and its source.
template <class Move>
void for_sources(const Operand& small, const Operand& large, const Move& move) {
  const Index channels = small.shape[1];
  const Index down = large.shape[2] / small.shape[2];
  const Index across = large.shape[3] / small.shape[3];
  const Index width = small.shape[3];
  run_ranges(small.shape[0] * small.shape[2], 8 * down * large.shape[3] * channels, [&](Range rows) {
    for (Index row = rows.begin * down; row < rows.end * down; ++row) {
      for (Index column = 0; column < width; ++column) {
        for (Index j = 0; j < across; ++j) {
          move(small.numbers + (((row / down * width) + column) * channels),
               large.numbers + (((((row * width) + column) * across) + j) * channels),
               j == 0 && row % down == 0);
        }
      }
    }
  });
}

}  // namespace

Results max_pool(Arguments args) {
  const Operand x(args[0]);
  if (!is_pooled_here(x) || args[5].as.integer != 0) return {};
  Shape shape(x.shape.begin(), x.shape.end());
  std::array<std::vector<Reach>, 2> reaches;
  for (const size_t axis : {0, 1}) {
    const Index length = x.shape[2 + axis];
    const std::optional<Axis> along = pooling_axis(args.subspan(1), axis, length);
    if (!along) return {};
    shape[2 + axis] = ((length + (2 * along->padding) - along->kernel) / along->stride) + 1;
    reaches.at(axis) = Reach::into_x(*along, shape[2 + axis], length);
  }
  const Operand y = Operand::make(shape, x.dtype, Format::channels_last);
  const Operand places(empty_like(y.tensor, graft::DType::i64));
  const Index channels = shape[1];
  run_ranges(shape[0] * shape[2], 32 * shape[3] * channels, [&](Range rows) {
    for (Index row = rows.begin; row < rows.end; ++row) {
      for (Index column = 0, at = row * shape[3] * channels; column < shape[3]; ++column, at += channels) {
        pool_pixel(x.numbers + (row / shape[2] * x.strides[0]), x.shape[3], channels,
                   reaches[0][row % shape[2]], reaches[1][column], y.numbers + at,
                   static_cast<Index*>(places.memory) + at);
      }
    }
  });
  return {y.tensor, places.tensor};
}

Results upsample_nearest(Arguments args) {
  const Operand x(args[0]);
  const std::span<const Index> size = integers(args[1]);
  if (!is_pooled_here(x) || size.size() != 2 || growth(x.shape[2], size[0], args[2]) <= 0 ||
      growth(x.shape[3], size[1], args[3]) <= 0)
    return {};
  const Operand y =
      Operand::make(std::array{x.shape[0], x.shape[1], size[0], size[1]}, x.dtype, Format::channels_last);
  for_sources(x, y, [&](Numbers from, Numbers to, bool /*is_first*/) { copy(to, from, x.shape[1]); });
  return {y.tensor};
}

Results upsample_nearest_backward(Arguments args) {
  const Operand g(args[0]);
  const std::span<const Index> shape = integers(args[2]);
  if (!is_pooled_here(g) || shape.size() != 4 || std::ranges::min(shape) < 1 ||
      !std::ranges::equal(g.shape.first(2), shape.first(2)) ||
      !std::ranges::equal(g.shape.last(2), integers(args[1])) || growth(shape[2], g.shape[2], args[3]) <= 0 ||
      growth(shape[3], g.shape[3], args[4]) <= 0)
    return {};
  const Operand of_x = Operand::make(shape, DType::f32, Format::channels_last);
  for_sources(of_x, g, [&](Numbers sum, Numbers term, bool is_first) {
    is_first ? copy(sum, term, shape[1]) : add_to(sum, term, shape[1]);
  });
  return {of_x.as(g.dtype).tensor};
}

}  // namespace cpu_kernels
