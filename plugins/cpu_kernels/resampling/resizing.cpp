// Nearest and bilinear resizing, and padding by reflection, of channels-last images.
#include <bit>
#include <cmath>

#include "operators.h"
#include "resampling/axis_map.h"

namespace cpu_kernels {
namespace {

/// An entry of the argument `output_size`, or 0 if it will not do.
Index new_length(const graft_value& size, size_t axis) {
  const Index length = size.count == 2 ? integers(size)[axis] : 0;
  return length >= 1 && length <= AxisMap::limit ? length : 0;
}

/// `scales` are the two optional factors that end the arguments.
MapOfAxis nearest_map(const graft_value& size, Arguments scales) {
  return [&size, scales](size_t axis, Index length) -> std::optional<AxisMap> {
    AxisMap map{new_length(size, axis), {}};
    const Index factor = map.length / length;
    // For other factors, LibTorch's rounding decides which pixel is nearest.
    if (map.length != factor * length || !std::has_single_bit(static_cast<uint64_t>(factor)) ||
        (scales[axis].kind != GRAFT_VALUE_NONE && number(scales[axis]) != static_cast<double>(factor)))
      return std::nullopt;
    for (Index i = 0; i < map.length; ++i) map.terms.push_back({i, i / factor, 1});
    return map;
  };
}

/// `options` are `align_corners` and the same two factors.
MapOfAxis bilinear_map(const graft_value& size, Arguments options) {
  return [&size, options](size_t axis, Index length) -> std::optional<AxisMap> {
    AxisMap map{new_length(size, axis), {}};
    const bool aligns = options[0].as.integer != 0;
    const auto from = static_cast<double>(length);
    const auto to = static_cast<double>(map.length);
    const graft_value& given = options[1 + axis];
    const double scale = given.kind == GRAFT_VALUE_NONE || map.length == length ? to / from : number(given);
    if (map.length == 0 || !std::isnormal(scale) || scale < 0) return std::nullopt;
    for (Index i = 0; i < map.length; ++i) {
      const auto index = static_cast<double>(i);
      const double unbounded =
          aligns ? index * (from - 1) / std::max(to - 1, 1.0) : ((index + 0.5) / scale) - 0.5;
      const double place = std::clamp(unbounded, 0.0, from - 1);
      const auto before = static_cast<Index>(place);
      const double share = place - static_cast<double>(before);
      map.terms.push_back({i, before, 1 - share});
      if (share > 0) map.terms.push_back({i, before + 1, share});
    }
    return map;
  };
}

/// `padding` is left, right, top and bottom.
MapOfAxis reflection_map(std::span<const Index> padding) {
  return [padding](size_t axis, Index length) -> std::optional<AxisMap> {
    if (padding.size() != 4) return std::nullopt;
    const Index before = padding[2 - (2 * axis)];
    const Index after = padding[3 - (2 * axis)];
    if (std::min(before, after) < 0 || std::max(before, after) >= length) return std::nullopt;
    AxisMap map{before + length + after, {}};
    for (Index i = 0; i < map.length; ++i)
      map.terms.push_back({i, length - 1 - std::abs(length - 1 - std::abs(i - before)), 1});
    return map;
  };
}

}  // namespace

Results upsample_nearest(Arguments args) {
  return resample(Operand(args[0]), nearest_map(args[1], args.last(2)));
}

Results upsample_nearest_backward(Arguments args) {
  return resample_backward(Operand(args[0]), integers(args[2]), nearest_map(args[1], args.last(2)));
}

Results upsample_bilinear(Arguments args) {
  return resample(Operand(args[0]), bilinear_map(args[1], args.last(3)));
}

Results upsample_bilinear_backward(Arguments args) {
  return resample_backward(Operand(args[0]), integers(args[2]), bilinear_map(args[1], args.last(3)));
}

Results reflection_pad(Arguments args) {
  return resample(Operand(args[0]), reflection_map(integers(args[1])));
}

Results reflection_pad_backward(Arguments args) {
  return resample_backward(Operand(args[0]), Operand(args[1]), reflection_map(integers(args[2])));
}

}  // namespace cpu_kernels
