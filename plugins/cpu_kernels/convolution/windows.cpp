// Convolution of channels-last images as matrix products with their windows: a row for each pixel of y, with
// the channels of x under one tap after the other. Only those of a band of rows exist at a time.
#include "convolution/reach.h"

namespace cpu_kernels {
namespace {

class Windows {
 public:
  explicit Windows(const Convolution& conv)
      : conv_(conv),
        width_(conv.taps() * conv.x.channels),
        stride_(conv.is_mixed ? 2 * skewed(divide_up(width_, 2)) : skewed(width_)),
        bands_(Split::at_most({0, conv.y.count * conv.y.pixels()},
                              std::max<Index>((256 << 10) / width_, 384) * thread_count())),
        memory_(Operand::make({bands_.longest(), stride_}, product_type(conv.is_mixed))),
        weight_(Operand::make({conv.y.channels, width_})) {}

  void compute_y(const float* bias) const {
    reorder_weight(false);
    for (Index band = 0; band < bands_.count(); ++band) {
      multiply_in_parallel(
          {{gather(bands_[band]), rows_of(weight_).transposed(), panels_of(y_in(bands_[band])), {bias, 0}}});
    }
  }

  void compute_x(const float* bias) const {
    reorder_weight(false);
    const Images& x = conv_.x;
    run_ranges(x.count * x.pixels(), 8 * x.channels, [&](Range pixels) {
      for (Index pixel = pixels.begin; pixel < pixels.end; ++pixel) {
        for_vectors(x.channels, [bias, to = x.at(0, 0, pixel)](Index i, Index n) {
          store(to + i, bias == nullptr ? splat(0) : load(bias + i, n), n);
        });
      }
    });
    const std::vector<Reach> rows = Reach::into_y(conv_.vertical, x.height, conv_.y.height);
    for (Index band = 0; band < bands_.count(); ++band) {
      multiply_in_parallel({{y_in(bands_[band]), rows_of(weight_), panels_of(room(bands_[band]))}});
      scatter(bands_[band], rows);
    }
  }

  void compute_weight() const {
    const AnyPanels sums = panels_of(rows_of(weight_));
    for (Index band = 0; band < bands_.count(); ++band) {
      multiply_in_parallel(
          {{y_in(bands_[band]).transposed(), gather(bands_[band]), sums, band == 0 ? AnyPanels() : sums}});
    }
    reorder_weight(true);
  }

 private:
  AnyMatrix room(Range pixels) const { return {memory_.numbers, pixels.size(), width_, stride_}; }
  AnyMatrix y_in(Range pixels) const {
    return {conv_.y.at(0, 0, pixels.begin), pixels.size(), conv_.y.channels, conv_.y.pixel_stride};
  }

  /// Between the convolution's order, and that of a window.
  void reorder_weight(bool back) const {
    const Index taps = conv_.taps();
    const Index channels = conv_.x.channels;
    run_ranges(conv_.y.channels, 32 * width_, [&](Range outputs) {
      for (Index k = outputs.begin; k < outputs.end; ++k) {
        thread_local Scratch scratch;
        const Matrix wide = in_float32(conv_.weight_matrix().block({k, k + 1}, {0, width_}), scratch);
        const Matrix own{wide.data, channels, taps, taps};
        const Matrix by_taps{weight_.data + (k * width_), taps, channels, channels};
        back ? transpose(by_taps, own) : transpose(own, by_taps);
      }
    });
  }

  /// Calls `move(window, x, length)` for the stretches that one row of taps has in x.
  template <class Move>
  HWY_INLINE void for_stretches(Numbers window, Numbers x_row, const Reach& across, const Move& move) const {
    const Images& x = conv_.x;
    const bool joined = across.other_step == 1 && x.pixel_stride == x.channels;
    for (Index j = 0; j < across.count; j += joined ? across.count : 1) {
      move(window + ((across.tap + j) * x.channels),
           x_row + ((across.other + (j * across.other_step)) * x.pixel_stride),
           (joined ? across.count : 1) * x.channels);
    }
  }

  AnyMatrix gather(Range pixels) const {
    const AnyMatrix windows = room(pixels);
    const auto& [x, y, weight, vertical, horizontal, is_mixed] = conv_;
    run_ranges(pixels.size(), 16 * width_, [&](Range part) HWY_FLATTEN {
      for (Index i = part.begin; i < part.end; ++i) {
        const Index row = (pixels.begin + i) / y.width;
        const Reach& down = rows_[row % y.height];
        const Reach& across = columns_[(pixels.begin + i) % y.width];
        if (down.count * across.count < conv_.taps()) fill(windows.row(i), 0, width_);
        for (Index j = 0; j < down.count; ++j) {
          for_stretches(windows.row(i) + ((down.tap + j) * horizontal.kernel * x.channels),
                        x.at(row / y.height, 0, (down.other + (j * down.other_step)) * x.width), across,
                        [](Numbers window, Numbers from, Index length) { copy(window, from, length); });
        }
      }
    });
    return windows;
  }

  /// Adds the windows of a band to x. A task has some rows of x, for which `reaches` are.
  void scatter(Range pixels, const std::vector<Reach>& reaches) const {
    const AnyMatrix windows = room(pixels);
    const auto& [x, y, weight, vertical, horizontal, is_mixed] = conv_;
    const auto x_row_of = [&](Index pixel, Index tap) {
      const Index top = (pixel % y.pixels() / y.width * vertical.stride) - vertical.padding;
      return (pixel / y.pixels() * x.height) +
             std::clamp<Index>(top + (tap * vertical.dilation), 0, x.height - 1);
    };
    const Index first = x_row_of(pixels.begin, 0);
    const Index count = x_row_of(pixels.end - 1, vertical.kernel - 1) + 1 - first;
    run_ranges(count, 16 * divide_up(pixels.size() * width_, count), [&](Range part) HWY_FLATTEN {
      for (Index row = first + part.begin; row < first + part.end; ++row) {
        const Reach& down = reaches[row % x.height];
        for (Index j = 0; j < down.count; ++j) {
          const Index start = ((row / x.height * y.height) + down.other + (j * down.other_step)) * y.width;
          const Index offset = (down.tap + (j * down.tap_step)) * horizontal.kernel * x.channels;
          for (Index i = std::max(start, pixels.begin); i < std::min(start + y.width, pixels.end); ++i) {
            for_stretches(windows.row(i - pixels.begin) + offset, x.at(0, 0, row * x.width),
                          columns_[i - start],
                          [](Numbers window, Numbers to, Index length) { add_to(to, window, length); });
          }
        }
      }
    });
  }

  Convolution conv_;
  Index width_;
  Index stride_;
  Split bands_;
  Operand memory_;
  Operand weight_;
  std::vector<Reach> rows_ = Reach::into_x(conv_.vertical, conv_.y.height, conv_.x.height);
  std::vector<Reach> columns_ = Reach::into_x(conv_.horizontal, conv_.y.width, conv_.x.width);
};

}  // namespace

constexpr Algorithm windows{
    .suits = [](const Convolution& conv) { return plain_products_pay() && conv.has_channels_inside(); },
    .compute_y = [](const Convolution& conv, const float* bias) { Windows(conv).compute_y(bias); },
    .compute_x = [](const Convolution& conv, const float* bias) { Windows(conv).compute_x(bias); },
    .compute_weight = [](const Convolution& conv) { Windows(conv).compute_weight(); }};

}  // namespace cpu_kernels
