// Depthwise convolution of channels-last images. Vectors run along the channels, and taps that would meet
// padding are left out.
#include "convolution/reach.h"
#include "product/upcoming.h"
#include "streams.h"

namespace cpu_kernels {
namespace {

/// Calls `body(channel, vectors, count)` for blocks of a compile-time number of vectors, each of `count`
/// lanes.
template <class Body>
HWY_INLINE void for_channel_blocks(Index channels, const Body& body) {
  Index c = 0;
  for (; c + (4 * lanes) <= channels; c += 4 * lanes) body(c, std::integral_constant<Index, 4>(), lanes);
  for (; c + (2 * lanes) <= channels; c += 2 * lanes) body(c, std::integral_constant<Index, 2>(), lanes);
  for (; c < channels; c += lanes) body(c, std::integral_constant<Index, 1>(), channels - c);
}

/// Computes one of x and y from the other, each pixel as a sum over the taps that reach it.
class DepthwiseFilter {
 public:
  DepthwiseFilter(const Convolution& conv, bool to_y, const float* bias)
      : source_(to_y ? conv.x : conv.y),
        result_(to_y ? conv.y : conv.x),
        rows_((to_y ? Reach::into_x : Reach::into_y)(conv.vertical, result_.height, source_.height)),
        columns_((to_y ? Reach::into_x : Reach::into_y)(conv.horizontal, result_.width, source_.width)),
        result_step_(to_y ? 1 : conv.horizontal.stride),
        source_step_(to_y ? conv.horizontal.stride : 1),
        kernel_width_(conv.horizontal.kernel),
        taps_(conv.taps()),
        stride_(skewed(result_.channels)),
        weight_(Operand::make({taps_, stride_})),
        bias_(bias) {
    thread_local Scratch scratch;
    transpose(in_float32({conv.weight, result_.channels, taps_, taps_}, scratch),
              {weight_.data, taps_, result_.channels, stride_});
    std::vector<bool> taken(result_.width);
    for (Index first = 0; first < result_.width; ++first) {
      if (taken[first]) continue;
      const Index last = first + ((together - 1) * result_step_);
      const bool alike = last < result_.width && columns_[last].count == columns_[first].count &&
                         columns_[last].tap == columns_[first].tap && columns_[first].count > 0;
      runs_.push_back({first, alike});
      for (Index column = first; alike && column <= last; column += result_step_) taken[column] = true;
    }
  }

  void run() const {
    const Split parts = Split::at_most({0, std::ssize(runs_)}, 64);
    const Index work = 4 * taps_ * result_.channels * divide_up(result_.width, parts.count());
    const bool streams = streaming_pays(
        {result_.data, result_.count * result_.pixels(), result_.channels, result_.pixel_stride});
    run_ranges(result_.count * result_.height * parts.count(), work, [&](Range some) {
      const Writer write(streams);
      for (Index i = some.begin; i < some.end; ++i) {
        const Index row = i / parts.count();
        source_.at(row / result_.height, 0).visit([&](const auto* image) {
          filter_row(image, result_.at(row / result_.height, 0), row % result_.height,
                     parts[i % parts.count()], write);
        });
      }
    });
  }

 private:
  /// Pixels of a row that have the same taps share the loads of the weight.
  static constexpr Index together = 3;

  struct Run {
    Index column;
    bool is_several;
  };

  /// About those of the source that this row of the result is the first to need, for these runs.
  AnyMatrix new_pixels(Numbers source, Index row, Range runs) const {
    if (row == result_.height) return {};
    const auto end_of = [](const Reach& reach) {
      return reach.other + std::max<Index>((reach.count - 1) * reach.other_step, 0) + 1;
    };
    const Index first = end_of(rows_[row - 1]);
    const Index length = source_.width * source_.pixel_stride;
    const AnyMatrix rows{source + (first * length), std::max<Index>(end_of(rows_[row]) - first, 0), length,
                         length};
    return rows.block({0, rows.rows},
                      {length * runs.begin / std::ssize(runs_), length * runs.end / std::ssize(runs_)});
  }

  template <class Number>
  HWY_NOINLINE HWY_FLATTEN void filter_row(const Number* source, Numbers result, Index row, Range runs,
                                           const Writer& write) const {
    const auto own = std::span(runs_).subspan(runs.begin, runs.size());
    // Blocks of channels skip through memory in a way that the processor would not foresee.
    const AnyMatrix next = new_pixels(source, row + 1, runs);
    Upcoming upcoming({&next, 1}, std::ssize(own) * divide_up(result_.channels, 4 * lanes));
    for_channel_blocks(result_.channels, [&](Index channel, auto vectors, Index count) {
      for (const auto& [column, is_several] : own) {
        upcoming.fetch();
        const Reach& down = rows_[row];
        const Reach& across = columns_[column];
        const Number* from =
            source + channel + (((down.other * source_.width) + across.other) * source_.pixel_stride);
        const Numbers to = result + (channel + (((row * result_.width) + column) * result_.pixel_stride));
        is_several ? filter<together, vectors>(from, to, down, across, channel, count, write)
                   : filter<1, vectors>(from, to, down, across, channel, count, write);
      }
    });
  }

  template <Index Pixels, Index Vectors, class Number>
  HWY_INLINE void filter(const Number* from, Numbers to, const Reach down, const Reach across, Index channel,
                         Index count, const Writer& write) const {
    const Index pixel = source_.pixel_stride;
    const Index apart = source_step_ * pixel;
    std::array<std::array<Vec, Vectors>, Pixels> sums;
    unrolled<Vectors>([&](auto v) {
      const Vec start = bias_ == nullptr ? splat(0) : load(bias_ + channel + (v * lanes), count);
      unrolled<Pixels>([&](auto p) { sums[p][v] = start; });
    });
    const float* weights = weight_.data + (((down.tap * kernel_width_) + across.tap) * stride_) + channel;
    const std::array steps{down.other_step * source_.width * pixel, down.tap_step * kernel_width_ * stride_,
                           across.other_step * pixel, across.tap_step * stride_};
    for (Index i = 0; i < down.count; ++i) {
      for (Index j = 0, x = i * steps[0], w = i * steps[1]; j < across.count;
           ++j, x += steps[2], w += steps[3]) {
        unrolled<Vectors>([&](auto v) {
          const Vec factor = load(weights + w + (v * lanes), count);
          unrolled<Pixels>([&](auto p) {
            sums[p][v] = hn::MulAdd(load(from + x + (p * apart) + (v * lanes), count), factor, sums[p][v]);
          });
        });
      }
    }
    to.visit([&](auto* first) {
      unrolled<Pixels>([&](auto p) {
        unrolled<Vectors>(
            [&](auto v) { write(first + (p * result_step_ * pixel) + (v * lanes), sums[p][v], count); });
      });
    });
  }

  Images source_;
  Images result_;
  std::vector<Reach> rows_;
  std::vector<Reach> columns_;
  std::vector<Run> runs_;
  Index result_step_;  ///< Between the pixels of a run.
  Index source_step_;
  Index kernel_width_;
  Index taps_;
  Index stride_;
  Operand weight_;  ///< A row for each tap.
  const float* bias_;
};

/// The positions of y at which this tap meets no padding.
Range under_tap(const Axis& axis, Index tap, Index x_length, Range within) {
  const Index start = (tap * axis.dilation) - axis.padding;
  return {std::max(divide_up(std::max<Index>(-start, 0), axis.stride), within.begin),
          std::min(divide_up(std::max<Index>(x_length - start, 0), axis.stride), within.end)};
}

/// Some pixels of y.
struct Patch {
  /// Its own, and those of x that its last taps meet. The earlier taps meet those of earlier patches too.
  std::array<AnyMatrix, 2> memory(const Convolution& conv) const {
    const auto pixels = [&](const Images& images, Range down, Range across) {
      return AnyMatrix{images.at(image, 0, (down.begin * images.width) + across.begin), down.size(),
                       across.size() * images.pixel_stride, images.width * images.pixel_stride};
    };
    const auto met = [](const Axis& axis, Range own, Index length) {
      const auto end_before = [&](Index i) {
        const Index last = ((i - 1) * axis.stride) + ((axis.kernel - 1) * axis.dilation) - axis.padding;
        return i == 0 ? 0 : std::clamp<Index>(last + 1, 0, length);
      };
      return Range{end_before(own.begin), end_before(own.end)};
    };
    return {pixels(conv.y, rows, columns), pixels(conv.x, met(conv.vertical, rows, conv.x.height),
                                                  met(conv.horizontal, columns, conv.x.width))};
  }

  Index image;
  Range rows;
  Range columns;
};

/// Adds the products of a patch of y with x to `sums`, which has a row for each tap. Meanwhile it fetches
/// `next`.
template <class Number>
HWY_NOINLINE HWY_FLATTEN void correlate_patch(const Convolution& conv, const Patch& patch, const Matrix sums,
                                              std::span<const AnyMatrix> next) {
  struct Meeting {
    Index x;
    Index y;
    Index rows;
    Index columns;
  };
  thread_local std::vector<Meeting> meetings;
  meetings.clear();
  const auto& [x, y, weight, down, across, is_mixed, in_passing] = conv;
  for (Index i = 0; i < down.kernel; ++i) {
    const Range high = under_tap(down, i, x.height, patch.rows);
    for (Index j = 0; j < across.kernel; ++j) {
      const Range wide = under_tap(across, j, x.width, patch.columns);
      meetings.push_back({(((high.begin * down.stride) + (i * down.dilation) - down.padding) * x.width) +
                              (wide.begin * across.stride) + (j * across.dilation) - across.padding,
                          (high.begin * y.width) + wide.begin, wide.size() > 0 ? high.size() : 0,
                          wide.size()});
    }
  }
  const Number* x_image = x.at(patch.image, 0).template as<Number>();
  const Number* y_image = y.at(patch.image, 0).template as<Number>();
  const Index pixel = x.pixel_stride;
  const Index x_step = across.stride * pixel;
  Upcoming upcoming(next, conv.taps() * divide_up(x.channels, 4 * lanes));
  for_channel_blocks(x.channels, [&](Index channel, auto vectors, Index count) {
    for (Index tap = 0; const Meeting meeting : meetings) {
      upcoming.fetch();
      std::array<Vec, vectors> total;
      total.fill(splat(0));
      for (Index row = 0; row < meeting.rows; ++row) {
        const Number* from = x_image + channel + ((meeting.x + (row * down.stride * x.width)) * pixel);
        const Number* g = y_image + channel + ((meeting.y + (row * y.width)) * pixel);
        for (Index i = 0, j = 0; i < meeting.columns * pixel; i += pixel, j += x_step) {
          unrolled<vectors>([&](auto v) {
            total[v] =
                hn::MulAdd(load(from + j + (v * lanes), count), load(g + i + (v * lanes), count), total[v]);
          });
        }
      }
      float* sum = sums.row(tap++) + channel;
      unrolled<vectors>([&](auto v) { store(sum + (v * lanes), load(sum + (v * lanes)) + total[v]); });
    }
  });
}

void depthwise_weight(const Convolution& conv) {
  const Images& y = conv.y;
  // A block of channels of a patch stays in the first-level cache while all taps go over it.
  const Split columns = Split::at_most({0, y.width}, y.height == 1 ? 64 : 16);
  const Split rows = Split::at_most({0, y.height}, 64 / columns.longest());
  const Index patches = y.count * rows.count() * columns.count();
  const auto patch_at = [&](Index i) {
    const Index band = i / columns.count();
    return Patch{band / rows.count(), rows[band % rows.count()], columns[i % columns.count()]};
  };
  const Index work = 4 * y.count * y.pixels() * y.channels * conv.taps();
  const Split shares({0, patches}, std::max(2 * threads_for(work), patches / 512));
  const Index stride = skewed(y.channels);
  const Operand total = Operand::make({conv.taps(), stride});
  const Partials partials(total.data, total.count(), shares.count());
  run_tasks_for(work, shares.count(), [&](Index share) {
    const Matrix sums{partials[share], conv.taps(), y.channels, stride};
    std::fill_n(sums.data, conv.taps() * stride, 0.0F);
    for (Index i = shares[share].begin; i < shares[share].end; ++i) {
      const std::array next = i + 1 < patches ? patch_at(i + 1).memory(conv) : std::array<AnyMatrix, 2>();
      y.data.visit(
          [&]<class Number>(Number* /*type*/) { correlate_patch<Number>(conv, patch_at(i), sums, next); });
    }
  });
  partials.add_up();
  thread_local Scratch scratch;
  const AnyMatrix weight{conv.weight, y.channels, conv.taps(), conv.taps()};
  const Matrix floats = room_for(weight, scratch);
  transpose({total.data, conv.taps(), y.channels, stride}, floats);
  copy_matrix(weight, floats);
}

}  // namespace

constexpr Algorithm depthwise{
    .name = "cpu_kernels::depthwise",
    .suits = [](const Convolution& conv) { return conv.has_channels_inside(); },
    .compute_y = [](const Convolution& conv, const float* bias) { DepthwiseFilter(conv, true, bias).run(); },
    .compute_x = [](const Convolution& conv, const float* bias) { DepthwiseFilter(conv, false, bias).run(); },
    .compute_weight = depthwise_weight};

}  // namespace cpu_kernels
