#include "convolution/tiles.h"

#include "columns.h"

namespace cpu_kernels {
namespace {

/// The buffer, and the band of an image that it stands for: some rows of tiles.
class Staging {
 public:
  Staging(const Tiles& tiles, Range rows, Range channels)
      : tiles_(tiles),
        row_(covered(tiles.columns) * line),
        end_(rows.end),
        next_(rows.begin),
        pixels_(pixels_under(rows, channels)),
        upcoming_({&pixels_, 1}, moves_in(rows.size(), channels)) {
    constexpr Index budget = 4 << 10;
    most_ = std::clamp<Index>(budget / (row_ * tile_side * tiles.stride), 1, tiles.rows);
    thread_local Scratch scratch;
    buffer_ = scratch.reserve(covered(most_) * row_);
    thread_local std::vector<Index> places;
    places.clear();
    for (Index row = 0; row < covered(most_); ++row) {
      for (Index column = 0; column < tiles.images.width; ++column)
        places.push_back((row * row_) + ((tiles.left + column) * line));
    }
    places_ = places.data();
    image_ = rows.begin / tiles.rows;
    band_.end = rows.begin % tiles.rows;
    for (Index i = moves_in(most_, channels) + 8; i > 0; --i) upcoming_.fetch();
  }

  /// Moves on to the next band; false after the last.
  bool advance() {
    if (next_ == end_) return false;
    tiles_before_ += band_size_ * tiles_.columns;
    if (band_.end == tiles_.rows) {
      ++image_;
      band_.end = 0;
    }
    band_size_ = std::min({most_, tiles_.rows - band_.end, end_ - next_});
    band_ = {band_.end, band_.end + band_size_};
    next_ += band_size_;
    top_ = (band_.begin * tile_side * tiles_.stride) - tiles_.top;
    return true;
  }

  Index height() const { return covered(band_size_); }
  bool begins_image() const { return band_.begin == 0; }
  bool ends_image() const { return band_.end == tiles_.rows; }
  bool is_first() const { return tiles_before_ == 0; }
  bool is_last() const { return next_ == end_; }

  void clear() const { std::fill_n(buffer_, height() * row_, 0.0F); }

  /// Zeroes the padding, unless it lies where the last band's did.
  void clear_padding() {
    const Range rows = inside({0, height()});
    const std::array now{rows.begin, rows.end, height()};
    if (std::exchange(cleared_for_, now) != now) clear();
  }

  TileBand tiles_of(const Domain& domain, Index channel) {
    return {buffer_, row_, band_size_, tiles_.columns, domain.from(tiles_before_, channel), &upcoming_};
  }

  /// Fills the buffer with the group that begins at `channel`.
  HWY_FLATTEN void read(Index channel) const {
    for_vectors_of({0, height()}, channel, [&](const auto s) {
      Index pixel = 0;
      for (; squares_pay && s.transposes && pixel + lanes <= s.pixels; pixel += lanes) {
        const Square square = load_square(s.image + pixel, s.channel_stride);
        fetch_ahead(s, pixel);
        unrolled<lanes>([&](auto i) { store(s.staged + s.places[pixel + i], square[i]); });
      }
      for (; s.transposes && pixel < s.pixels; pixel += 4) {
        const Index first = std::min(pixel, s.pixels - 4);
        fetch_ahead(s, pixel);
        const Columns four = load_columns(s.image + first, s.channel_stride);
        unrolled<4>([&](auto i) { store(s.staged + s.places[first + i], four[i]); });
      }
      for (; s.is_whole_vectors() && pixel < s.pixels; ++pixel) {
        if (pixels_.data == nullptr) s.fetch_next_band(pixel);
        store(s.staged + s.places[pixel], load(s.image + (pixel * s.pixel_stride)));
      }
      for (; pixel < s.pixels; ++pixel) store(s.staged + s.places[pixel], s.load_pixel(pixel));
    });
  }

  /// Writes these rows of the buffer to the image, with the bias; or adds them, without it.
  HWY_FLATTEN void write(Range rows, Index channel, const float* bias, bool add) const {
    for_vectors_of(rows, channel, [&](const auto s) {
      const Vec offset = bias == nullptr || add ? splat(0) : load(bias + s.channel, s.channels);
      Index pixel = 0;
      for (; squares_pay && s.transposes && pixel + lanes <= s.pixels; pixel += lanes) {
        fetch_ahead(s, pixel);
        Square square;
        unrolled<lanes>([&](auto i) { square[i] = load(s.staged + s.places[pixel + i]) + offset; });
        store_square(s.image + pixel, s.channel_stride, square, add);
      }
      for (; s.transposes && pixel + 4 <= s.pixels; pixel += 4) {
        fetch_ahead(s, pixel);
        Columns four;
        unrolled<4>([&](auto i) { four[i] = load(s.staged + s.places[pixel + i]) + offset; });
        store_columns(s.image + pixel, s.channel_stride, four, add);
      }
      for (; s.is_whole_vectors() && pixel < s.pixels; ++pixel) {
        if (pixels_.data == nullptr) s.fetch_next_band(pixel);
        auto* to = s.image + (pixel * s.pixel_stride);
        const Vec value = load(s.staged + s.places[pixel]);
        store(to, value + (add ? load(to) : offset));
      }
      for (; pixel < s.pixels; ++pixel) s.store_pixel(pixel, load(s.staged + s.places[pixel]) + offset, add);
    });
  }

 private:
  /// Consecutive pixels of one vector's channels, of which the last may be missing.
  template <class Number>
  struct Stretch {
    Number* image;
    float* staged;
    const Index* places;
    Index pixels;
    Index channel;
    Index channels;
    Index channel_stride;
    Index pixel_stride;
    bool transposes;

    bool is_whole_vectors() const { return channel_stride == 1 && channels == lanes; }
    void fetch_next_band(Index pixel) const { prefetch<2>(image, (pixels + pixel) * pixel_stride); }

    Vec load_pixel(Index pixel) const {
      const Numbers from = image + (pixel * pixel_stride);
      if (channel_stride == 1) return load(from, channels);
      std::array<float, lanes> values{};
      for (Index i = 0; i < channels; ++i) values[i] = from[i * channel_stride];
      return load(values.data());
    }
    void store_pixel(Index pixel, Vec value, bool add) const {
      const Numbers to = image + (pixel * pixel_stride);
      if (channel_stride == 1) {
        store(to, add ? value + load(to, channels) : value, channels);
        return;
      }
      std::array<float, lanes> values{};
      store(values.data(), value);
      for (Index i = 0; i < channels; ++i)
        to.set(i * channel_stride, add ? to[i * channel_stride] + values[i] : values[i]);
    }
  };

  /// The pixels under this many tiles, along one axis.
  Index covered(Index count) const { return (((count - 1) * tile_side) + tiles_.side) * tiles_.stride; }

  Index moves_in(Index rows, Range channels) const {
    return rows * tiles_.columns * tiles_.phases() * divide_up(channels.size(), line);
  }

  /// What these rows of tiles cover, as one row. It is absent unless that is all the channels of
  /// channels-last images.
  AnyMatrix pixels_under(Range rows, Range channels) const {
    const Images& images = tiles_.images;
    if (channels.size() != images.pixel_stride) return {};
    const auto pixel = [&](Index row, Index down) {
      const Index top = (row % tiles_.rows * tile_side * tiles_.stride) - tiles_.top;
      return ((row / tiles_.rows * images.height) + std::clamp<Index>(top + down, 0, images.height)) *
             images.width;
    };
    const Index first = pixel(rows.begin, 0);
    return {images.at(0, 0, first), 1, (pixel(rows.end - 1, covered(1)) - first) * channels.size(), 0};
  }

  /// Those of the buffer's rows that are not padding.
  Range inside(Range rows) const {
    return {std::max(rows.begin, -top_), std::min(rows.end, tiles_.images.height - top_)};
  }

  /// The next group's pixels.
  static void fetch_ahead(const auto& s, Index pixel) {
    if (pixel % line == 0) {
      unrolled<lanes>(
          [&](auto i) { prefetch<wide_vectors ? 2 : 3>(s.image, ((line + i) * s.channel_stride) + pixel); });
    }
  }

  template <class Body>
  void for_vectors_of(Range all_rows, Index channel, const Body& body) const {
    const Images& images = tiles_.images;
    const Range rows = inside(all_rows);
    const Index pixels = rows.size() * images.width;
    for (Index lane = 0; pixels > 0 && lane < line; lane += lanes) {
      const Index channels = std::clamp<Index>(images.channels - channel - lane, 0, lanes);
      const Index first = channels == 0 ? 0 : channel + lane;
      images.at(image_, first, (top_ + rows.begin) * images.width).visit([&]<class Number>(Number* image) {
        body(Stretch<Number>{image, buffer_ + (rows.begin * row_) + lane, places_, pixels, first, channels,
                             images.channel_stride, images.pixel_stride,
                             images.pixel_stride == 1 && channels == lanes && pixels >= 4});
      });
    }
  }

  Tiles tiles_;
  Index row_;
  Index end_;
  Index next_;
  AnyMatrix pixels_;
  Upcoming upcoming_;  ///< It stays a band ahead, so that memory is read while tiles are transformed.
  Index most_ = 0;
  float* buffer_ = nullptr;
  const Index* places_ = nullptr;  ///< Where consecutive pixels lie in the buffer.
  Index image_ = 0;
  Range band_;
  Index band_size_ = 0;
  Index tiles_before_ = 0;
  Index top_ = 0;  ///< The image's row at the top of the buffer.
  std::array<Index, 3> cleared_for_{};
};

}  // namespace

void to_domain(const Tiles& tiles, Range rows, Range channels, const Domain& domain) {
  for (Staging staging(tiles, rows, channels); staging.advance();) {
    staging.clear_padding();
    for (Index channel = channels.begin; channel < channels.end; channel += line) {
      staging.read(channel);
      tiles.enter(staging.tiles_of(domain, channel - channels.begin));
    }
  }
}

void from_domain(const Tiles& tiles, Range rows, Range channels, const Domain& domain,
                 const Landing& landing) {
  const Index shared = tiles.overlap() ? (tiles.side - tile_side) * tiles.stride : 0;
  for (Staging staging(tiles, rows, channels); staging.advance();) {
    // Of two bands that share rows of pixels, the later adds to what the earlier wrote.
    const Index head = !staging.begins_image() && (landing.after_rows || !staging.is_first()) ? shared : 0;
    const Index tail = !staging.ends_image() && landing.before_rows && staging.is_last() ? shared : 0;
    const Index height = staging.height();
    for (Index channel = channels.begin; channel < channels.end; channel += line) {
      if (tiles.overlap()) staging.clear();
      tiles.leave(staging.tiles_of(domain, channel - channels.begin));
      if (head > 0) staging.write({0, head}, channel, nullptr, true);
      staging.write({head, height - tail}, channel, landing.bias, false);
      if (tail > 0) staging.write({height - tail, height}, channel, nullptr, true);
    }
  }
}

}  // namespace cpu_kernels
