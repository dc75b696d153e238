// Convolution of channels-last images as matrix products with their windows: a row for each pixel of y, with
// the channels of x under one tap after the other. Only those of a band of rows exist at a time.
#include "convolution/reach.h"

namespace cpu_kernels {
namespace {

/// The weight with its columns in the order of a window's, which with one tap is its own.
class WindowWeight {
 public:
  WindowWeight(const Convolution& conv, bool is_result) : conv_(&conv), matrix_(conv.weight_matrix()) {
    if (conv.taps() == 1) return;
    memory_ = Operand::make({matrix_.rows, matrix_.columns}, product_type(conv.is_mixed && !is_result));
    matrix_ = rows_of(memory_);
    if (!is_result) reorder(conv.weight_matrix(), matrix_, conv.x.channels);
  }

  const AnyMatrix& matrix() const { return matrix_; }
  void give_back() const {
    if (memory_.present()) reorder(matrix_, conv_->weight_matrix(), conv_->taps());
  }

 private:
  /// Each row of `from` is a matrix of this height, and is transposed.
  static void reorder(const AnyMatrix& from, const AnyMatrix& to, Index height) {
    const Index width = from.columns / height;
    run_ranges(from.rows, 32 * from.columns, [&](Range outputs) {
      thread_local std::array<Scratch, 2> scratch;
      for (Index k = outputs.begin; k < outputs.end; ++k) {
        const AnyMatrix result = to.block({k, k + 1}, {0, to.columns});
        const Matrix floats = room_for(result, scratch[0]);
        transpose(
            {in_float32(from.block({k, k + 1}, {0, from.columns}), scratch[1]).data, height, width, width},
            {floats.data, width, height, height});
        copy_matrix(result, floats);
      }
    });
  }

  const Convolution* conv_;
  AnyMatrix matrix_;
  Operand memory_;
};

/// Of some pixels of y, numbered through all the images.
class Windows {
 public:
  Windows(const Convolution& conv, Range pixels)
      : conv_(conv),
        width_(conv.taps() * conv.x.channels),
        stride_(skewed(width_, product_bytes(conv.is_mixed))),
        bands_(Split::at_most(pixels, band_length(conv, thread_count() > 1) * thread_count(), 8 * tile_rows)),
        memory_(Operand::make({bands_.longest(), stride_}, product_type(conv.is_mixed))) {}

  /// For each thread. Threads that share a band meet twice in it, so theirs is longer.
  static Index band_length(const Convolution& conv, bool is_shared) {
    return std::max<Index>(((is_shared ? 256 : 64) << 10) / (conv.taps() * conv.x.channels), 384);
  }

  void compute_y(const AnyMatrix& weight, const float* bias) const {
    for (Index band = 0; band < bands_.count(); ++band) {
      multiply_in_parallel(
          {{gather(bands_[band]), weight.transposed(), panels_of(y_in(bands_[band])), {bias, 0}}});
    }
  }

  /// It adds to x.
  void compute_x(const AnyMatrix& weight) const {
    const std::vector<Reach> rows = Reach::into_y(conv_.vertical, conv_.x.height, conv_.y.height);
    for (Index band = 0; band < bands_.count(); ++band) {
      multiply_in_parallel({{y_in(bands_[band]), weight, panels_of(room(bands_[band]))}});
      scatter(bands_[band], rows);
    }
  }

  void compute_weight(const AnyPanels& sums) const {
    for (Index band = 0; band < bands_.count(); ++band) {
      multiply_in_parallel(
          {{y_in(bands_[band]).transposed(), gather(bands_[band]), sums, band == 0 ? AnyPanels() : sums}});
    }
  }

 private:
  AnyMatrix room(Range pixels) const { return {memory_.numbers, pixels.size(), width_, stride_}; }
  AnyMatrix y_in(Range pixels) const {
    return {conv_.y.at(0, 0, pixels.begin), pixels.size(), conv_.y.channels, conv_.y.pixel_stride};
  }

  /// Calls `move(window, x, length)` for the stretches that one row of taps has in x.
  template <class Pointer, class Move>
  HWY_INLINE void for_stretches(Pointer window, Pointer x_row, const Reach& across, const Move& move) const {
    const Images& x = conv_.x;
    const bool joined = across.other_step == 1 && x.pixel_stride == x.channels;
    for (Index j = 0; j < across.count; j += joined ? across.count : 1) {
      move(window + ((across.tap + j) * x.channels),
           x_row + ((across.other + (j * across.other_step)) * x.pixel_stride),
           (joined ? across.count : 1) * x.channels);
    }
  }

  AnyMatrix gather(Range pixels) const {
    const Index width = conv_.y.width;
    run_ranges(pixels.size(), 16 * width_, [&](Range part) {
      for (Index i = part.begin, end = 0; i < part.end; i = end) {
        const Index column = (pixels.begin + i) % width;
        end = std::min(i + width - column, part.end);
        room(pixels).row(i).visit([&](auto* windows) {
          gather_row(windows, (pixels.begin + i) / width, Range{0, end - i} + column);
        });
      }
    });
    return room(pixels);
  }

  template <class Number>
  HWY_FLATTEN void gather_row(Number* windows, Index row, Range columns) const {
    const auto& [x, y, weight, vertical, horizontal, is_mixed, in_passing] = conv_;
    const Reach down = rows_[row % y.height];
    const std::span<const Reach> reaches = std::span(columns_).subspan(columns.begin, columns.size());
    for (Index i = 0; i < columns.size(); ++i) {
      if (down.count * reaches[i].count < conv_.taps()) fill(windows + (i * stride_), 0, width_);
    }
    for (Index j = 0; j < down.count; ++j) {
      Number* window = windows + ((down.tap + j) * horizontal.kernel * x.channels);
      auto* x_row = x.at(row / y.height, 0, (down.other + (j * down.other_step)) * x.width).as<Number>();
      for (const Reach across : reaches) {
        for_stretches(window, x_row, across, copy_as_it_is<Number>);
        window += stride_;
      }
    }
  }

  /// Adds the windows of a band to x. A task has some rows of x, for which `reaches` are.
  void scatter(Range pixels, const std::vector<Reach>& reaches) const {
    const AnyMatrix windows = room(pixels);
    const auto& [x, y, weight, vertical, horizontal, is_mixed, in_passing] = conv_;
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
  std::vector<Reach> rows_ = Reach::into_x(conv_.vertical, conv_.y.height, conv_.x.height);
  std::vector<Reach> columns_ = Reach::into_x(conv_.horizontal, conv_.y.width, conv_.x.width);
};

/// Where there are many bands, each thread has its own, which then stay in its cache. Otherwise this is all
/// the pixels, and the threads share each band.
Split pixel_shares(const Convolution& conv) {
  const Index pixels = conv.y.count * conv.y.pixels();
  const Index shares = 8 * thread_count();
  return {{0, pixels},
          thread_count() > 1 && pixels >= shares * Windows::band_length(conv, false) ? shares : 1};
}

void windows_y(const Convolution& conv, const float* bias) {
  const WindowWeight weight(conv, false);
  const Split shares = pixel_shares(conv);
  run_tasks(shares.count(),
            [&](Index share) { Windows(conv, shares[share]).compute_y(weight.matrix(), bias); });
}

void windows_x(const Convolution& conv, const float* bias) {
  const Images& x = conv.x;
  run_ranges(x.count * x.pixels(), 8 * x.channels, [&](Range pixels) {
    for (Index pixel = pixels.begin; pixel < pixels.end; ++pixel) {
      for_vectors(x.channels, [bias, to = x.at(0, 0, pixel)](Index i, Index n) {
        store(to + i, bias == nullptr ? splat(0) : load(bias + i, n), n);
      });
    }
  });
  Windows(conv, {0, conv.y.count * conv.y.pixels()}).compute_x(WindowWeight(conv, false).matrix());
}

void windows_weight(const Convolution& conv) {
  const WindowWeight weight(conv, true);
  const AnyMatrix& total = weight.matrix();
  const Index size = total.rows * total.columns;
  const Split shares = size <= 64 << 10 ? pixel_shares(conv) : Split({0, conv.y.count * conv.y.pixels()}, 1);
  const Partials sums(total.data.floats(), size, shares.count());
  run_tasks(shares.count(),
            [&](Index share) { Windows(conv, shares[share]).compute_weight({sums[share], total.columns}); });
  sums.add_up();
  weight.give_back();
}

}  // namespace

constexpr Algorithm windows{
    .name = "cpu_kernels::windows",
    .suits = [](const Convolution& conv) { return plain_products_pay() && conv.has_channels_inside(); },
    .compute_y = windows_y,
    .compute_x = windows_x,
    .compute_weight = windows_weight,
    .adds_to_x = true};

}  // namespace cpu_kernels
