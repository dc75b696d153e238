#include "resampling/axis_map.h"

#include <numeric>

#include "tasks.h"

namespace cpu_kernels {
namespace {

struct WeightedOffset {
  Index offset;
  float weight;
};
using WeightedOffsets = std::span<const WeightedOffset>;

/// The terms of a map, sorted by the position that they go to.
class Gathers {
 public:
  Gathers(const AxisMap& map, Index stride) : starts_(map.length + 1), all_(map.terms.size()) {
    for (const AxisTerm& term : map.terms) ++starts_[term.to];
    std::inclusive_scan(starts_.begin(), starts_.end(), starts_.begin());
    for (const AxisTerm& term : map.terms)
      all_[--starts_[term.to]] = {term.from * stride, static_cast<float>(term.weight)};
  }

  WeightedOffsets operator[](Index to) const {
    return {all_.begin() + starts_[to], all_.begin() + starts_[to + 1]};
  }

 private:
  std::vector<Index> starts_;
  std::vector<WeightedOffset> all_;
};

/// `Vectors` of one pixel's channels, of `count` each. Each row of the window is summed by itself, which
/// keeps the error of a large one small.
template <Index Vectors, class Number>
HWY_INLINE void gather_channels(const Number* image, WeightedOffsets down, WeightedOffsets across, Number* to,
                                Index count) {
  std::array<Vec, Vectors> total;
  total.fill(splat(0));
  for (const WeightedOffset& row : down) {
    std::array<Vec, Vectors> sum;
    sum.fill(splat(0));
    for (const WeightedOffset& column : across) {
      const Number* pixel = image + row.offset + column.offset;
      unrolled<Vectors>([&](Index v) {
        sum[v] = hn::MulAdd(splat(column.weight), load(pixel + (v * lanes), count), sum[v]);
      });
    }
    unrolled<Vectors>([&](Index v) { total[v] = hn::MulAdd(splat(row.weight), sum[v], total[v]); });
  }
  unrolled<Vectors>([&](Index v) { store(to + (v * lanes), total[v], count); });
}

template <class Number>
HWY_FLATTEN void gather_row(const Number* image, WeightedOffsets down, const Gathers& columns, Index width,
                            Index channels, Number* to) {
  constexpr Index block = 4;
  for (Index column = 0; column < width; ++column, to += channels) {
    const WeightedOffsets across = columns[column];
    Index c = 0;
    for (; c + (block * lanes) <= channels; c += block * lanes)
      gather_channels<block>(image + c, down, across, to + c, lanes);
    for_vectors(channels - c, [&](Index i, Index count) {
      gather_channels<1>(image + c + i, down, across, to + c + i, count);
    });
  }
}

Results apply_maps(const Operand& x, const AxisMap& down, const AxisMap& across) {
  const Index channels = x.shape[1];
  const Operand y = Operand::make(std::array{x.shape[0], channels, down.length, across.length}, x.dtype,
                                  graft::Format::channels_last);
  const Gathers rows(down, x.strides[2]);
  const Gathers columns(across, x.strides[3]);
  const Index reads = divide_up(std::ssize(down.terms), down.length) * std::ssize(across.terms);
  run_ranges(
      x.shape[0] * down.length, 4 * (reads + across.length) * round_up(channels, lanes), [&](Range part) {
        x.numbers.visit([&]<class Number>(const Number* images) {
          for (Index row = part.begin; row < part.end; ++row) {
            gather_row(images + (row / down.length * x.strides[0]), rows[row % down.length], columns,
                       across.length, channels, y.numbers.as<Number>() + (row * across.length * channels));
          }
        });
      });
  return {y.tensor};
}

}  // namespace

bool has_whole_pixels(const Operand& image) {
  if (!image.usable() || image.rank() != 4) return false;
  const auto& shape = image.shape;
  const auto& strides = image.strides;
  return shape[1] > 1 && shape[2] * shape[3] > 1 && strides[1] == 1 && strides[3] >= shape[1] &&
         strides[2] >= strides[3] * shape[3] && strides[0] >= strides[2] * shape[2];
}

Results resample(const Operand& x, const MapOfAxis& map_of) {
  if (!has_whole_pixels(x) || std::max(x.shape[2], x.shape[3]) > AxisMap::limit) return {};
  const std::optional<AxisMap> down = map_of(0, x.shape[2]);
  const std::optional<AxisMap> across = map_of(1, x.shape[3]);
  return down && across ? apply_maps(x, *down, *across) : Results();
}

Results resample_backward(const Operand& gradient, std::span<const Index> shape, const MapOfAxis& map_of) {
  if (!has_whole_pixels(gradient) || shape.size() != 4 ||
      !std::ranges::equal(gradient.shape.first(2), shape.first(2)))
    return {};
  std::array<AxisMap, 2> transposed;
  for (const size_t axis : {0, 1}) {
    const Index length = shape[2 + axis];
    std::optional<AxisMap> map =
        length >= 1 && length <= AxisMap::limit ? map_of(axis, length) : std::nullopt;
    if (!map || map->length != gradient.shape[2 + axis]) return {};
    for (AxisTerm& term : map->terms) std::swap(term.to, term.from);
    transposed.at(axis) = {length, std::move(map->terms)};
  }
  return apply_maps(gradient, transposed[0], transposed[1]);
}

Results resample_backward(const Operand& gradient, const Operand& x, const MapOfAxis& map_of) {
  if (!has_whole_pixels(x) || gradient.dtype != x.dtype || gradient.rank() != 4) return {};
  return resample_backward(
      has_whole_pixels(gradient) ? gradient : gradient.in_format(graft::Format::channels_last), x.shape,
      map_of);
}

}  // namespace cpu_kernels
