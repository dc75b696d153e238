// Convolutions between a few channels, such as colours, and many that lie channels-last. A padded band of the
// narrow image is small enough for the cache, and its windows are a product's operand where they lie.
#include "convolution/convolution.h"

namespace cpu_kernels {
namespace {

/// Some pixels that follow one another in a wide image: whole rows, or a part of one.
struct WidePiece {
  Index image;
  Range rows;
  Range columns;

  Index pixels() const { return rows.size() * columns.size(); }
};

/// Padded rows of a narrow image, with the channels of each pixel side by side. They start as zeros.
class NarrowBand {
 public:
  /// `rows` are counted as the image's, and may reach into the padding.
  NarrowBand(const Convolution& conv, Index image, Range rows)
      : conv_(&conv), image_(image), rows_(rows), stride_(row_length(conv)) {
    thread_local Scratch scratch;
    first_ = scratch.reserve(rows.size() * stride_);
    std::fill_n(first_, rows.size() * stride_, 0.0F);
  }

  /// It leaves room for a vector after the last window.
  static Index row_length(const Convolution& conv) {
    return round_up((conv.x.width + (2 * conv.horizontal.padding)) * conv.x.channels, line) + line;
  }

  /// What one row of taps covers for this pixel of the wide image.
  float* window(Index row, Index column, Index tap_row) const {
    const Axis& down = conv_->vertical;
    return first_ + (((row * down.stride) + tap_row - down.padding - rows_.begin) * stride_) +
           (column * column_step());
  }
  /// From a window to that of the next column, row, and row of taps.
  Index column_step() const { return conv_->horizontal.stride * conv_->x.channels; }
  Index row_step() const { return conv_->vertical.stride * stride_; }
  Index tap_step() const { return stride_; }

  void read() const {
    for (Index row = std::max<Index>(rows_.begin, 0); row < std::min(rows_.end, conv_->x.height); ++row)
      move_row(row, false);
  }

  void write(Range rows, const float* bias) const {
    const Images& x = conv_->x;
    for (Index row = rows.begin; row < rows.end; ++row) {
      for (Index channel = 0; bias != nullptr && channel < x.channels; ++channel) {
        for (Index column = 0; column < x.width; ++column)
          pixels_in(row)[(column * x.channels) + channel] += bias[channel];
      }
      move_row(row, true);
    }
  }

 private:
  float* pixels_in(Index row) const {
    return first_ + ((row - rows_.begin) * stride_) + (conv_->horizontal.padding * conv_->x.channels);
  }

  HWY_FLATTEN void move_row(Index row, bool into_image) const {
    const Images x = conv_->x;
    float* own = pixels_in(row);
    if (x.pixel_stride == x.channels) {
      const Numbers theirs = x.at(image_, 0, row * x.width);
      into_image ? copy(theirs, own, x.width * x.channels) : copy(own, theirs, x.width * x.channels);
      return;
    }
    for (Index channel = 0; channel < x.channels; ++channel, ++own) {
      const Numbers theirs = x.at(image_, channel, row * x.width);
      for (Index i = 0; into_image && i < x.width; ++i) theirs.set(i, own[i * x.channels]);
      for (Index i = 0; !into_image && i < x.width; ++i) own[i * x.channels] = theirs[i];
    }
  }

  const Convolution* conv_;
  Index image_;
  Range rows_;
  Index stride_;
  float* first_;
};

/// With a stride of 1, the adjoint is itself a convolution, from y to x, under the reversed weight.
Convolution mirrored(const Convolution& conv) {
  const auto reversed = [](Axis axis) {
    axis.padding = axis.kernel - 1 - axis.padding;
    return axis;
  };
  return {conv.y, conv.x, conv.weight, reversed(conv.vertical), reversed(conv.horizontal), conv.is_mixed};
}

/// The three passes, with x for the narrow images.
class Thin {
 public:
  Thin(const Convolution& conv, bool is_mirrored)
      : conv_(is_mirrored ? mirrored(conv) : conv),
        is_mirrored_(is_mirrored),
        width_(conv_.y.channels),
        span_(conv_.horizontal.kernel * conv_.x.channels),
        depth_(conv_.vertical.kernel * span_) {}

  void widen(const float* bias) const {
    const Operand weight = Operand::make({depth_, width_});
    for_weight(
        [&](Index tap, Index channel, Numbers own) { weight.data[(tap * width_) + channel] = own[0]; });
    const bool streams = streaming_pays({conv_.y.data, conv_.y.count * conv_.y.pixels(), width_, width_});
    const Split bands = bands_of(conv_.y, 1);
    run_tasks_for(conv_.work(), conv_.y.count * bands.count(), [&](Index task) {
      const Writer write(streams);
      for_pieces_over_x(task, bands, [&](const WidePiece& piece, const NarrowBand& band) {
        thread_local Scratch scratch;
        float* sums = scratch.reserve(piece.pixels() * width_);
        for (Index i = 0; i < piece.rows.size(); ++i) {
          compute({.a = {band.window(piece.rows.begin + i, piece.columns.begin, 0), piece.columns.size(),
                         span_, band.column_step()},
                   .b = {weight.data, width_},
                   .c = {sums + (i * piece.columns.size() * width_), width_},
                   .columns = width_,
                   .addend = {const_cast<float*>(bias), 0},
                   .pairs = conv_.vertical.kernel,
                   .a_stride = band.tap_step(),
                   .b_stride = span_ * width_});
        }
        const Range stretch = stretch_of(piece);
        conv_.in_passing.rectifier.apply(stretch, conv_.y.data + stretch.begin, sums, write);
      });
    });
  }

  /// A task has some rows of x, and works through all the rows of y that reach them.
  void narrow(const float* bias) const {
    const Index stride = round_up(depth_, line);
    const Operand weight = Operand::make({width_, stride});
    std::fill_n(weight.data, weight.count(), 0.0F);
    for_weight(
        [&](Index tap, Index channel, Numbers own) { weight.data[(channel * stride) + tap] = own[0]; });
    const Axis& down = conv_.vertical;
    const Split bands = bands_of(conv_.x, down.stride);
    run_tasks_for(conv_.work(), conv_.x.count * bands.count(), [&](Index task) {
      const Index image = task / bands.count();
      const Range own = bands[task % bands.count()];
      const Range rows{divide_up(std::max<Index>(own.begin + down.padding + 1 - down.kernel, 0), down.stride),
                       std::min(divide_up(own.end + down.padding, down.stride), conv_.y.height)};
      const Range reached = rows.size() > 0 ? rows_under(rows) : own;
      const NarrowBand band(conv_, image,
                            {std::min(own.begin, reached.begin), std::max(own.end, reached.end)});
      for_pieces(image, rows, [&](const WidePiece& piece) {
        thread_local Scratch scratch;
        const Matrix windows{scratch.reserve(piece.pixels() * stride), piece.pixels(), depth_, stride};
        const std::array upcoming{after(piece)};
        compute({.a = read(piece),
                 .b = {weight.data, stride},
                 .c = panels_of(windows),
                 .columns = stride,
                 .upcoming = upcoming});
        fold(windows, piece, band);
      });
      band.write(own, bias);
    });
  }

  void correlate() const {
    const Split bands = bands_of(conv_.y, 1);
    const Split shares({0, conv_.y.count * bands.count()}, 4 * threads_for(conv_.work()));
    // The last row has the sums of y.
    const Operand total = Operand::make({depth_ + 1, width_});
    const Partials partials(total.data, total.count(), shares.count());
    run_tasks_for(conv_.work(), shares.count(), [&](Index share) {
      std::fill_n(partials[share], total.count(), 0.0F);
      for (Index task = shares[share].begin; task < shares[share].end; ++task) {
        for_pieces_over_x(task, bands, std::bind_front(&Thin::add_correlation, this, partials[share]));
      }
    });
    partials.add_up();
    for_weight(
        [&](Index tap, Index channel, Numbers own) { own.set(0, total.data[(tap * width_) + channel]); });
    if (conv_.in_passing.sums != nullptr)
      std::copy_n(total.data + (depth_ * width_), width_, conv_.in_passing.sums);
  }

 private:
  /// Calls `body(place in a window, channel of y, pointer)` for each entry of the weight.
  template <class Body>
  void for_weight(const Body& body) const {
    const Index taps = conv_.taps();
    const Index few = conv_.x.channels;
    for (Index k = 0; k < width_; ++k) {
      for (Index c = 0; c < few; ++c) {
        const Numbers kernel = conv_.weight + (taps * (is_mirrored_ ? (c * width_) + k : (k * few) + c));
        for (Index tap = 0; tap < taps; ++tap)
          body((tap * few) + c, k, kernel + (is_mirrored_ ? taps - 1 - tap : tap));
      }
    }
  }

  /// The rows of each image's tasks, where `each` of them go with a row of y. Neighbours share some work, so
  /// none is much lower than the kernel.
  Split bands_of(const Images& images, Index each) const {
    const Index fitting = (32 << 10) / (conv_.vertical.stride * NarrowBand::row_length(conv_));
    const Index fair = conv_.y.count * conv_.y.height / (8 * thread_count());
    const Index least = 4 * conv_.vertical.kernel / conv_.vertical.stride;
    return Split::at_most({0, images.height}, each * std::max(std::min(fitting, fair), least));
  }

  Range rows_under(Range rows) const {
    const Axis& down = conv_.vertical;
    return Range{rows.begin * down.stride, ((rows.end - 1) * down.stride) + down.kernel} + -down.padding;
  }

  /// They fit the first-level cache.
  void for_pieces(Index image, Range rows, const std::function<void(const WidePiece&)>& body) const {
    const Index most = std::max<Index>((4 << 10) / std::max(width_, depth_), 8 * tile_rows);
    const Index height = std::max<Index>(most / conv_.y.width, 1);
    const Split columns =
        Split::at_most({0, conv_.y.width}, conv_.y.width <= most ? 2 * most : most, tile_rows);
    for (Index row = rows.begin; row < rows.end; row += height) {
      for (Index i = 0; i < columns.count(); ++i)
        body({image, {row, std::min(row + height, rows.end)}, columns[i]});
    }
  }

  /// Those of one band of y, with the rows of x that it reaches.
  void for_pieces_over_x(Index task, const Split& bands,
                         const std::function<void(const WidePiece&, const NarrowBand&)>& body) const {
    const Range rows = bands[task % bands.count()];
    const NarrowBand band(conv_, task / bands.count(), rows_under(rows));
    band.read();
    for_pieces(task / bands.count(), rows, [&](const WidePiece& piece) { body(piece, band); });
  }

  /// Among all the elements of y.
  Range stretch_of(const WidePiece& piece) const {
    const Index row = (piece.image * conv_.y.height) + piece.rows.begin;
    return Range{0, piece.pixels() * width_} + (((row * conv_.y.width) + piece.columns.begin) * width_);
  }

  /// What the next piece is likely to be, as one row.
  AnyMatrix after(const WidePiece& piece) const {
    const Range stretch = stretch_of(piece);
    return {conv_.y.data + stretch.end, 1, stretch.size(), 0};
  }

  /// In float32, and through the rectifier's derivative.
  Matrix read(const WidePiece& piece) const {
    const Range stretch = stretch_of(piece);
    const Numbers from = conv_.y.data + stretch.begin;
    const Rectifier& rectifier = conv_.in_passing.rectifier;
    if (!rectifier && !from.is_narrow()) return {from.floats(), piece.pixels(), width_, width_};
    thread_local Scratch scratch;
    float* own = scratch.reserve(stretch.size());
    rectifier.differentiate(stretch, own, from, Writer(false));
    return {own, piece.pixels(), width_, width_};
  }

  /// Adds the windows to the band. A load would wait long for a store that it overlaps in part, so those
  /// that follow one another lie some pixels apart.
  HWY_FLATTEN void fold(const Matrix windows, const WidePiece piece, const NarrowBand& band) const {
    const Index step = band.column_step();
    const Index apart = divide_up(round_up(span_, lanes), step);
    const Index length = piece.columns.size();
    for (Index row = 0; row < piece.rows.size(); ++row) {
      for (Index first = 0; first < apart; ++first) {
        for (Index tap_row = 0; tap_row < conv_.vertical.kernel; ++tap_row) {
          for_vectors(span_, [&](Index j, Index n) {
            float* to = band.window(piece.rows.begin + row, piece.columns.begin, tap_row) + j;
            const float* from = windows.row(row * length) + (tap_row * span_) + j;
            for (Index i = first; i < length; i += apart)
              store(to + (i * step), load(to + (i * step)) + load(from + (i * windows.row_stride), n));
          });
        }
      }
    }
  }

  void add_correlation(float* sums, const WidePiece& piece, const NarrowBand& band) const {
    const Panels y = panels_of(read(piece));
    for (Index tap_row = 0; tap_row < conv_.vertical.kernel; ++tap_row) {
      const Panels c{sums + (tap_row * span_ * width_), width_};
      const AnyMatrix next = after(piece);
      const std::array upcoming{next.block({0, 1}, Split({0, next.columns}, conv_.vertical.kernel)[tap_row])};
      compute({.a = {band.window(piece.rows.begin, piece.columns.begin, tap_row), span_, piece.columns.size(),
                     1, band.column_step()},
               .b = y,
               .c = c,
               .columns = width_,
               .addend = c,
               .pairs = piece.rows.size(),
               .a_stride = band.row_step(),
               .b_stride = piece.columns.size() * width_,
               .upcoming = upcoming});
    }
    if (conv_.in_passing.sums != nullptr)
      sum_columns(y, piece.pixels(), width_, sums + (depth_ * width_), true);
  }

  Convolution conv_;
  bool is_mirrored_;
  Index width_;  ///< The channels of y.
  Index span_;   ///< What a row of taps covers of a row of x.
  Index depth_;  ///< A whole window.
};

/// The weight must leave room in the cache. Products stay in float32, so long windows are better rounded.
bool has_thin_x(const Convolution& conv) {
  const auto is_plain = [](const Axis& axis) {
    return axis.dilation == 1 && axis.padding >= 0 && axis.padding < axis.kernel;
  };
  return plain_products_pay() && is_thin(conv, conv.x, conv.y) && conv.y.channels % line == 0 &&
         conv.y.pixel_stride == conv.y.channels && is_plain(conv.vertical) && is_plain(conv.horizontal) &&
         conv.y.channels * conv.x.channels * conv.taps() <= 32 << 10 &&
         (!conv.is_mixed || conv.x.channels * conv.taps() <= 4 * line);
}

}  // namespace

constexpr Algorithm thin_x{
    .name = "cpu_kernels::thin_x",
    .suits = has_thin_x,
    .compute_y = [](const Convolution& conv, const float* bias) { Thin(conv, false).widen(bias); },
    .compute_x = [](const Convolution& conv, const float* bias) { Thin(conv, false).narrow(bias); },
    .compute_weight = [](const Convolution& conv) { Thin(conv, false).correlate(); },
    .adds_to_weight = false,
    .rectifies = true,
    .sums_y = true};

constexpr Algorithm thin_y{
    .name = "cpu_kernels::thin_y",
    .suits =
        [](const Convolution& conv) {
          return conv.vertical.stride == 1 && conv.horizontal.stride == 1 && has_thin_x(mirrored(conv));
        },
    .compute_y = [](const Convolution& conv, const float* bias) { Thin(conv, true).narrow(bias); },
    .compute_x = [](const Convolution& conv, const float* bias) { Thin(conv, true).widen(bias); },
    .compute_weight = [](const Convolution& conv) { Thin(conv, true).correlate(); },
    .adds_to_weight = false};

}  // namespace cpu_kernels
