// Max and average pooling of channels-last images.
#include <cmath>

#include "convolution/reach.h"
#include "operators.h"
#include "resampling/axis_map.h"

namespace cpu_kernels {
namespace {

struct PooledAxis {
  Axis window;
  std::vector<Reach> reaches;  ///< For each position of y.
};

/// `options` start with the kernel, the stride and the padding. None if LibTorch would refuse them.
std::optional<PooledAxis> pooled_axis(Arguments options, bool rounds_up, size_t axis, Index length) {
  const auto entry = [&](size_t option) { return entry_for(axis, 2, options[option]); };
  const Axis window{entry(0), entry(options[1].count == 0 ? 0 : 1), entry(2)};
  if (std::min(window.kernel, window.stride) < 1 || std::max(window.kernel, window.stride) >= 1 << 12 ||
      window.padding < 0 || window.padding > window.kernel / 2)
    return std::nullopt;
  const Index room = length + (2 * window.padding) - window.kernel;
  if (room < 0) return std::nullopt;
  // Rounding up adds no window that would start in the padding.
  const Index steps =
      rounds_up ? std::min(divide_up(room, window.stride), (length + window.padding - 1) / window.stride)
                : room / window.stride;
  return PooledAxis{window, Reach::into_x(window, steps + 1, length)};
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

/// `options` are the arguments of avg_pool2d after the image.
MapOfAxis average_map(Arguments options) {
  return [options](size_t axis, Index length) -> std::optional<AxisMap> {
    const std::optional<PooledAxis> pooled = pooled_axis(options, options[3].as.integer != 0, axis, length);
    const bool counts_padding = options[4].as.integer != 0;
    if (!pooled || options[5].kind != GRAFT_VALUE_NONE) return std::nullopt;
    const Axis& window = pooled->window;
    AxisMap map{std::ssize(pooled->reaches), {}};
    if (map.length * window.kernel > AxisMap::limit) return std::nullopt;
    for (Index i = 0; i < map.length; ++i) {
      const Reach& reach = pooled->reaches[i];
      const Index with_padding = std::min(window.kernel, length + (2 * window.padding) - (i * window.stride));
      const double weight = 1 / static_cast<double>(counts_padding ? with_padding : reach.count);
      for (Index j = 0; j < reach.count; ++j) map.terms.push_back({i, reach.other + j, weight});
    }
    return map;
  };
}

MapOfAxis adaptive_average_map(std::span<const Index> size) {
  return [size](size_t axis, Index length) -> std::optional<AxisMap> {
    if (size.size() != 2 || size[axis] < 1 || size[axis] > AxisMap::limit) return std::nullopt;
    AxisMap map{size[axis], {}};
    for (Index i = 0; i < map.length; ++i) {
      const Range window{i * length / map.length, divide_up((i + 1) * length, map.length)};
      for (Index j = window.begin; j < window.end; ++j)
        map.terms.push_back({i, j, 1 / static_cast<double>(window.size())});
    }
    return map;
  };
}

}  // namespace

Results max_pool(Arguments args) {
  const Operand x(args[0]);
  // A pixel's number is carried in a float.
  if (!has_whole_pixels(x) || !x.is_channels_last() || x.shape[2] * x.shape[3] >= 1 << 24) return {};
  Shape shape(x.shape.begin(), x.shape.end());
  std::array<std::vector<Reach>, 2> reaches;
  for (const size_t axis : {0, 1}) {
    std::optional<PooledAxis> pooled =
        pooled_axis(args.subspan(1), args[5].as.integer != 0, axis, x.shape[2 + axis]);
    if (!pooled || entry_for(axis, 2, args[4]) != 1) return {};
    shape[2 + axis] = std::ssize(pooled->reaches);
    reaches.at(axis) = std::move(pooled->reaches);
  }
  const Operand y = Operand::make(shape, x.dtype, graft::Format::channels_last);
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

Results average_pool(Arguments args) { return resample(Operand(args[0]), average_map(args.subspan(1))); }

Results average_pool_backward(Arguments args) {
  return resample_backward(Operand(args[0]), Operand(args[1]), average_map(args.subspan(2)));
}

Results adaptive_average_pool(Arguments args) {
  return resample(Operand(args[0]), adaptive_average_map(integers(args[1])));
}

Results adaptive_average_pool_backward(Arguments args) {
  const Operand gradient(args[0]);
  if (gradient.rank() != 4) return {};
  return resample_backward(gradient, Operand(args[1]), adaptive_average_map(gradient.shape.last(2)));
}

}  // namespace cpu_kernels
