// Convolution as matrix products with the unfolded image, which has a row for each channel and tap
// of x, and a column for each pixel of y. Only a piece that fits the cache exists at a time.
#include "convolution/convolution.h"

namespace cpu_kernels {
namespace {

constexpr Index piece_columns = 256;
constexpr Index piece_rows = 240;

/// Some pixels of y: a part of one image, or several whole ones.
struct Piece {
  Range images;
  Range pixels;

  Index columns() const { return images.size() * pixels.size(); }
};

class Pieces {
 public:
  explicit Pieces(const Convolution& conv)
      : batches(Split::at_most({0, conv.y.count}, piece_columns / conv.y.pixels())),
        parts(Split::at_most({0, conv.y.pixels()}, longest_part(conv),
                             conv.y.pixels() > 4 * piece_columns ? column_unit : line)) {}

  Index count() const { return batches.count() * parts.count(); }
  Piece operator[](Index i) const { return {batches[i / parts.count()], parts[i % parts.count()]}; }

  Split batches;
  Split parts;

 private:
  /// With few channels there is room for more pixels, which are then read and written in longer runs.
  static Index longest_part(const Convolution& conv) {
    const Index rows = std::max(conv.x.channels * conv.taps(), conv.y.channels);
    const Index fair = conv.y.count * conv.y.pixels() / (4 * thread_count());
    return std::clamp(std::min((wide_vectors ? 256 : 128) * piece_columns / rows, fair), piece_columns,
                      4 * piece_columns);
  }
};

/// Where a piece's columns lie in x.
class Unfolding {
 public:
  Unfolding(const Convolution& conv, const Piece& piece)
      : conv_(&conv), piece_(piece), row_stride_(skewed(piece.columns())) {
    const Axis& down = conv.vertical;
    const Axis& across = conv.horizontal;
    const Index width = conv.y.width;
    const Range rows{piece.pixels.begin / width, divide_up(piece.pixels.end, width)};
    runs_.reserve(static_cast<size_t>(conv.taps() * rows.size()));
    for (Index tap = 0; tap < conv.taps(); ++tap) {
      const Index top = (tap / across.kernel * down.dilation) - down.padding;
      const Index left = (tap % across.kernel * across.dilation) - across.padding;
      const Range inside{divide_up(std::max<Index>(-left, 0), across.stride),
                         std::min(divide_up(std::max<Index>(conv.x.width - left, 0), across.stride), width)};
      for (Index row = rows.begin; row < rows.end; ++row) {
        const Index x_row = (row * down.stride) + top;
        const Index begin = std::max(inside.begin, piece.pixels.begin - (row * width));
        const Index end = std::min(inside.end, piece.pixels.end - (row * width));
        if (x_row < 0 || x_row >= conv.x.height || begin >= end) continue;
        runs_.push_back({(tap * row_stride_) + (row * width) + begin - piece.pixels.begin,
                         (x_row * conv.x.width) + (begin * across.stride) + left, end - begin});
        covered_ += end - begin;
      }
    }
  }

  /// This thread's room for the rows of these channels.
  Matrix room(Range channels) const {
    thread_local Scratch scratch;
    const Index rows = channels.size() * conv_->taps();
    return {scratch.reserve(rows * row_stride_), rows, piece_.columns(), row_stride_};
  }

  Matrix unfold(Range channels) const {
    const Matrix matrix = room(channels);
    // What lies beyond the last column is multiplied too, and a stale subnormal there would be slow.
    if (covered_ < conv_->taps() * piece_.pixels.size() || matrix.columns % line != 0)
      std::fill_n(matrix.data, matrix.rows * row_stride_, 0.0F);
    for_runs(matrix, channels, [](float* row, Numbers x, Index length, Index stride) {
      if (stride == 1) {
        copy(row, x, length);
      } else if (stride == 2) {
        for_vectors(length, [=](Index i, Index n) {
          store(row + i,
                hn::ConcatEven(Floats(), load(x + (2 * i) + lanes, (2 * n) - 1 - lanes),
                               load(x + (2 * i), (2 * n) - 1)),
                n);
        });
      } else {
        for (Index i = 0; i < length; ++i) row[i] = x[i * stride];
      }
    });
    return matrix;
  }

  /// Adds each entry to the place in x that it would be unfolded from.
  void fold(const Matrix& matrix, Range channels) const {
    for_runs(matrix, channels, [](const float* row, Numbers x, Index length, Index stride) {
      if (stride == 1) {
        add_to(x, row, length);
      } else if (stride == 2) {
        for_vectors(length, [=](Index i, Index n) {
          const Vec terms = load(row + i, n);
          const auto add = [&](Index offset, Vec spread) {
            const Index count = (2 * n) - 1 - offset;
            store(x + (2 * i) + offset, load(x + (2 * i) + offset, count) + spread, count);
          };
          add(0, hn::InterleaveWholeLower(Floats(), terms, splat(0)));
          add(lanes, hn::InterleaveWholeUpper(Floats(), terms, splat(0)));
        });
      } else {
        for (Index i = 0; i < length; ++i) x.set(i * stride, x[i * stride] + row[i]);
      }
    });
  }

 private:
  /// Neighbouring columns of one tap's row, as offsets within one channel of one image.
  struct Run {
    Index unfolded;
    Index source;
    Index length;
  };

  template <class Move>
  HWY_FLATTEN void for_runs(const Matrix& matrix, Range channels, const Move& move) const {
    const Index stride = conv_->horizontal.stride;
    for (Index channel = 0; channel < channels.size(); ++channel) {
      for (Index image = 0; image < piece_.images.size(); ++image) {
        // NOLINTNEXTLINE(misc-const-correctness): `move` may write to it.
        float* rows = matrix.data + (channel * conv_->taps() * row_stride_) + (image * piece_.pixels.size());
        conv_->x.at(piece_.images.begin + image, channels.begin + channel).visit([&](auto* plane) {
          for (const Run& run : runs_) {
            // Short stretches of many channels are more than the processor would fetch ahead by itself.
            for (Index i = 0; stride <= 2 && i + line <= run.length * stride; i += line)
              prefetch(plane, (2 * conv_->x.channel_stride) + run.source + i);
            move(rows + run.unfolded, plane + run.source, run.length, stride);
          }
        });
      }
    }
  }

  const Convolution* conv_;
  Piece piece_;
  Index row_stride_;
  std::vector<Run> runs_;
  Index covered_ = 0;
};

/// These channels of a piece as a matrix: in place if it lies in one image, or else in this
/// thread's memory, between which and y `copy_piece` moves it. It is also there if it must be float32.
AnyMatrix piece_matrix(const Images& y, const Piece& piece, Range channels, bool needs_floats = false) {
  if (piece.images.size() == 1 && !(needs_floats && y.data.is_narrow())) {
    return {y.at(piece.images.begin, channels.begin, piece.pixels.begin), channels.size(), piece.columns(),
            y.channel_stride};
  }
  thread_local Scratch scratch;
  const Index stride = skewed(piece.columns());
  return {scratch.reserve(channels.size() * stride), channels.size(), piece.columns(), stride};
}

void copy_piece(const Images& y, const Piece& piece, Range channels, const AnyMatrix& matrix, bool into_y) {
  for (Index image = 0; image < piece.images.size(); ++image) {
    const Index pixels = piece.pixels.size();
    const AnyMatrix own{y.at(piece.images.begin + image, channels.begin, piece.pixels.begin), matrix.rows,
                        pixels, y.channel_stride};
    const AnyMatrix part = matrix.block({0, matrix.rows}, {image * pixels, (image + 1) * pixels});
    into_y ? copy_matrix(own, part) : copy_matrix(part, own);
  }
}

AnyMatrix read_piece(const Images& y, const Piece& piece) {
  const AnyMatrix matrix = piece_matrix(y, piece, {0, y.channels});
  copy_piece(y, piece, {0, y.channels}, matrix, false);
  return matrix;
}

/// Blocks of x's channels whose rows fit the cache; at least `least`, if there are as many channels.
Split channel_blocks(const Convolution& conv, Index least = 1) {
  const Range all{0, conv.x.channels};
  return {all, std::max(Split::at_most(all, piece_rows / conv.taps()).count(), least)};
}

AnyMatrix weight_block(const Convolution& conv, Range outputs, Range channels) {
  return conv.weight_matrix().block(outputs, {channels.begin * conv.taps(), channels.end * conv.taps()});
}

bool is_own_unfolding(const Convolution& conv, const Piece& piece) {
  return conv.vertical == Axis() && conv.horizontal == Axis() && piece.images.size() == 1;
}

void gather(const Convolution& conv, const float* bias) {
  const Pieces pieces(conv);
  const Split blocks = channel_blocks(conv);
  const Split outputs({0, conv.y.channels}, divide_up(threads_for(conv.work()), pieces.count()), row_unit);
  const RowBias start(bias, conv.y.channels);

  run_tasks_for(conv.work(), pieces.count() * outputs.count(), [&](Index task) {
    const Piece piece = pieces[task / outputs.count()];
    const Range rows = outputs[task % outputs.count()];
    const Unfolding unfolding(conv, piece);
    const AnyMatrix result = piece_matrix(conv.y, piece, rows, blocks.count() > 1);
    const AnyPanels c = panels_of(result);
    const bool is_unfolded = is_own_unfolding(conv, piece);
    for (Index block = 0; block < blocks.count(); ++block) {
      const AnyMatrix a = weight_block(conv, rows, blocks[block]);
      const AnyMatrix b =
          is_unfolded ? piece_matrix(conv.x, piece, blocks[block]) : unfolding.unfold(blocks[block]);
      const AnyPanels addend = block == 0 ? start.panels().from(rows.begin, 0) : c;
      if (conv.is_mixed || is_unfolded) {
        multiply({a, b, c, addend, {}, conv.is_mixed});
      } else {
        compute({floats_of(a), floats_of(panels_of(b)), floats_of(c), piece.columns(), floats_of(addend)});
      }
    }
    copy_piece(conv.y, piece, rows, result, true);
  });
}

void fill_with_bias(const Images& images, Range which, Range channels, const float* bias) {
  for (Index image = which.begin; image < which.end; ++image) {
    for (Index channel = channels.begin; channel < channels.end; ++channel)
      fill(images.at(image, channel), bias == nullptr ? 0 : bias[channel], images.pixels());
  }
}

/// The pieces of an image overlap in x, so a task takes whole images.
void scatter(const Convolution& conv, const float* bias) {
  const Pieces pieces(conv);
  const Split blocks = channel_blocks(conv, divide_up(threads_for(conv.work()), pieces.batches.count()));
  run_tasks_for(conv.work(), pieces.batches.count() * blocks.count(), [&](Index task) {
    const Range images = pieces.batches[task / blocks.count()];
    const Range channels = blocks[task % blocks.count()];
    fill_with_bias(conv.x, images, channels, bias);
    for (Index part = 0; part < pieces.parts.count(); ++part) {
      const Piece piece{images, pieces.parts[part]};
      const Unfolding unfolding(conv, piece);
      const Matrix c = unfolding.room(channels);
      multiply({weight_block(conv, {0, conv.y.channels}, channels).transposed(),
                read_piece(conv.y, piece),
                panels_of(c),
                {},
                {},
                conv.is_mixed});
      unfolding.fold(c, channels);
    }
  });
}

/// Where there are too few blocks of channels to go round, threads also share the pixels.
void correlate(const Convolution& conv) {
  const Pieces pieces(conv);
  const Index threads = threads_for(conv.work());
  const Split blocks = channel_blocks(conv, divide_up(threads, pieces.count()));
  const Matrix weight = floats_of(conv.weight_matrix());
  const Index size = weight.rows * weight.columns;
  const Split shares({0, pieces.count()},
                     blocks.count() >= 4 * threads ? 1 : threads * (size <= 1 << 14 && threads > 1 ? 4 : 1));
  const Partials sums(weight.data, size, shares.count());

  run_tasks_for(conv.work(), shares.count() * blocks.count(), [&](Index task) {
    const Index share = task % shares.count();
    const Range channels = blocks[task / shares.count()];
    const Panels c{sums[share] + (channels.begin * conv.taps()), weight.columns};
    for (Index i = shares[share].begin; i < shares[share].end; ++i) {
      const AnyMatrix b = is_own_unfolding(conv, pieces[i]) ? piece_matrix(conv.x, pieces[i], channels)
                                                            : Unfolding(conv, pieces[i]).unfold(channels);
      multiply({read_piece(conv.y, pieces[i]),
                b.transposed(),
                c,
                i == shares[share].begin ? Panels() : c,
                {},
                conv.is_mixed});
    }
  });
  sums.add_up();
}

/// With a stride of 1, the adjoint is itself a convolution, from y to x. So either can be unfolded.
class Mirror {
 public:
  explicit Mirror(const Convolution& original)
      : weight_(static_cast<size_t>(original.x.channels * original.y.channels * original.taps())),
        conv_{original.y,
              original.x,
              weight_.data(),
              reversed(original.vertical),
              reversed(original.horizontal),
              original.is_mixed} {}

  /// Copying the weight must cost little against using it.
  static bool pays(const Convolution& conv) {
    return conv.vertical.stride == 1 && conv.horizontal.stride == 1 &&
           (conv.y.count * conv.y.pixels() >= 512 || conv.y.channels == 1);
  }

  static void transpose_weight(const Convolution& from, const Convolution& to) {
    const Index taps = from.taps();
    for (Index k = 0; k < from.y.channels; ++k) {
      for (Index c = 0; c < from.x.channels; ++c) {
        copy(to.weight + (((c * from.y.channels) + k) * taps),
             from.weight + (((k * from.x.channels) + c) * taps), taps);
      }
    }
  }

  const Convolution& conv() const { return conv_; }

 private:
  static Axis reversed(const Axis& axis) {
    return {axis.kernel, 1, -axis.padding, axis.kernel == 1 ? 1 : -axis.dilation};
  }

  std::vector<float> weight_;
  Convolution conv_;
};

void on_mirror(const Convolution& conv, void (*pass)(const Convolution&, const float*), const float* bias) {
  const Mirror mirror(conv);
  Mirror::transpose_weight(conv, mirror.conv());
  pass(mirror.conv(), bias);
}

void unfolded_y(const Convolution& conv, const float* bias) {
  Mirror::pays(conv) && is_thin(conv, conv.y, conv.x) ? on_mirror(conv, scatter, bias) : gather(conv, bias);
}

void unfolded_x(const Convolution& conv, const float* bias) {
  Mirror::pays(conv) && !is_thin(conv, conv.x, conv.y) ? on_mirror(conv, gather, bias) : scatter(conv, bias);
}

void unfolded_weight(const Convolution& conv) {
  if (Mirror::pays(conv) && is_thin(conv, conv.y, conv.x)) {
    const Mirror mirror(conv);
    correlate(mirror.conv());
    Mirror::transpose_weight(mirror.conv(), conv);
  } else {
    correlate(conv);
  }
}

bool can_unfold(const Convolution& conv) {
  return plain_products_pay() && !conv.has_channels_inside() && conv.taps() <= 1024;
}

}  // namespace

constexpr Algorithm unfolded{.name = "cpu_kernels::unfolded",
                             .suits = can_unfold,
                             .compute_y = unfolded_y,
                             .compute_x = unfolded_x,
                             .compute_weight = unfolded_weight,
                             .adds_to_y = true,
                             .adds_to_x = true};

}  // namespace cpu_kernels
