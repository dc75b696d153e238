#include "color.h"

#include <numeric>

namespace transforms {
namespace {

constexpr int level_count = 256;

/// A new level for each old one.
using Table = std::array<uint8_t, level_count>;
/// How many pixels have each level.
using Histogram = std::array<int64_t, level_count>;

[[gnu::always_inline]] inline uint8_t to_level(float value) {
  return static_cast<uint8_t>(static_cast<int32_t>(std::min(std::max(value, 0.0F), 255.0F)));
}

/// By ITU-R 601, rounded down.
[[gnu::always_inline]] inline int32_t luma(const uint8_t* rgb) {
  const float red = 0.2989F * static_cast<float>(rgb[0]);
  return static_cast<int32_t>(
      std::fma(0.114F, static_cast<float>(rgb[2]), std::fma(0.587F, static_cast<float>(rgb[1]), red)));
}

/// Moves a level away from a grey, to `factor` times its distance.
struct Blend {
  explicit Blend(double factor) : own(static_cast<float>(factor)), other(static_cast<float>(1 - factor)) {}

  [[gnu::always_inline]] uint8_t operator()(int level, float grey) const {
    return to_level(std::fma(grey, other, static_cast<float>(level) * own));
  }

  float own;
  float other;
};

template <class Function>
Table table_of(const Function& function) {
  Table table;
  for (int level = 0; uint8_t& entry : table) entry = static_cast<uint8_t>(function(level++));
  return table;
}

/// A grey picture takes the first table.
Picture looked_up(const Picture& picture, const Table& red, const Table& green, const Table& blue) {
  Picture result = picture.blank();
  const uint8_t* __restrict from = picture.data;
  uint8_t* __restrict to = result.data;
  const int64_t count = picture.height * picture.row_length();
  if (picture.channels == 1) {
    for (int64_t i = 0; i < count; ++i) to[i] = red[from[i]];
    return result;
  }
  for (int64_t i = 0; i < count; i += 3) {
    to[i] = red[from[i]];
    to[i + 1] = green[from[i + 1]];
    to[i + 2] = blue[from[i + 2]];
  }
  return result;
}

Picture looked_up(const Picture& picture, const Table& table) {
  return looked_up(picture, table, table, table);
}

/// Looks each channel up in the table that `make` gives for its histogram.
Picture by_histogram(const Picture& picture, Table (*make)(const Histogram&)) {
  // A grey picture is counted in thirds as well: increments of one counter would wait for each other.
  std::array<Histogram, 3> thirds{};
  const uint8_t* levels = picture.data;
  const int64_t count = picture.height * picture.row_length();
  for (int64_t i = 0; i + 2 < count; i += 3) {
    ++thirds[0][levels[i]];
    ++thirds[1][levels[i + 1]];
    ++thirds[2][levels[i + 2]];
  }
  if (picture.channels == 3) return looked_up(picture, make(thirds[0]), make(thirds[1]), make(thirds[2]));
  for (int64_t i = count - (count % 3); i < count; ++i) ++thirds[0][levels[i]];
  for (int level = 0; level < level_count; ++level) thirds[0][level] += thirds[1][level] + thirds[2][level];
  return looked_up(picture, make(thirds[0]));
}

/// Of the levels that occur.
struct Extremes {
  int darkest;
  int brightest;
};

Extremes extremes(const Histogram& counts) {
  int darkest = 0;
  int brightest = level_count - 1;
  while (darkest < brightest && counts[darkest] == 0) ++darkest;
  while (darkest < brightest && counts[brightest] == 0) --brightest;
  return {darkest, brightest};
}

Table stretching(const Histogram& counts) {
  const auto [darkest, brightest] = extremes(counts);
  if (darkest == brightest) return table_of(std::identity());
  const float step = static_cast<float>(brightest - darkest) * static_cast<float>(1.0 / 255);
  return table_of([&](int level) { return to_level(static_cast<float>(level - darkest) / step); });
}

/// A level's new value counts the darker pixels, in 255ths of those below the brightest level.
Table flattening(const Histogram& counts) {
  Histogram darker;
  std::exclusive_scan(counts.begin(), counts.end(), darker.begin(), int64_t{0});
  const int64_t step = darker[extremes(counts).brightest] / 255;
  if (step == 0) return table_of(std::identity());
  return table_of([&](int level) { return std::min<int64_t>((darker[level] + (step / 2)) / step, 255); });
}

ALSO_FOR_AVX2 int64_t sum_of_greys(const Picture& picture) {
  const uint8_t* pixels = picture.data;
  const int64_t count = picture.height * picture.width;
  if (picture.channels == 1) return std::accumulate(pixels, pixels + count, int64_t{0});
  int64_t sum = 0;
  for (int64_t i = 0; i < count; ++i) sum += luma(pixels + (3 * i));
  return sum;
}

ALSO_FOR_AVX2 void saturate(const uint8_t* __restrict from, uint8_t* __restrict to, int64_t count,
                            Blend blend) {
  for (int64_t i = 0; i < 3 * count; i += 3) {
    const auto grey = static_cast<float>(luma(from + i));
    for (int64_t c = 0; c < 3; ++c) to[i + c] = blend(from[i + c], grey);
  }
}

/// `turn` is in sixths of the circle.
ALSO_FOR_AVX2 void turn_hues(const uint8_t* __restrict from, uint8_t* __restrict to, int64_t count,
                             float turn) {
  constexpr float to_whole_range = 255.999F / 255;
  for (int64_t i = 0; i < 3 * count; i += 3) {
    const float red = from[i];
    const float green = from[i + 1];
    const float blue = from[i + 2];
    const float value = std::max({red, green, blue});
    const float chroma = value - std::min({red, green, blue});
    float arc = (4 * chroma) + red - green;
    if (value == green) arc = (2 * chroma) + blue - red;
    if (value == red) arc = green - blue;
    const float hue = (arc / std::max(chroma, 1.0F)) + turn;
    for (int c = 0; c < 3; ++c) {
      // A channel has the whole value within a sixth of its own hue, and falls by the chroma over the next.
      const float away = hue - static_cast<float>(2 * c);
      const float distance = std::abs(away - (6 * std::rint(away * (1.0F / 6))));
      const float fall = std::min(std::max(distance - 1, 0.0F), 1.0F);
      to[i + c] = to_level((value - (chroma * fall)) * to_whole_range);
    }
  }
}

/// Fills all but the border of `result`. The smoothed picture has the weights 5 at a pixel and 1 around it.
ALSO_FOR_AVX2 void sharpen(const Picture& picture, const Picture& result, float smoothing) {
  const int64_t step = picture.channels;
  const int64_t end = picture.row_length() - step;
  for (int64_t y = 1; y + 1 < picture.height; ++y) {
    const uint8_t* above = picture.row(y - 1);
    const uint8_t* own = picture.row(y);
    const uint8_t* below = picture.row(y + 1);
    uint8_t* __restrict to = result.row(y);
    for (int64_t i = step; i < end; ++i) {
      int sum = (4 * own[i]) + 6;  // The 6 rounds the quotient.
      for (const int64_t x : {i - step, i, i + step}) sum += above[x] + own[x] + below[x];
      const int smooth = static_cast<uint16_t>(sum) / 13;
      to[i] = to_level(std::fma(static_cast<float>(smooth - own[i]), smoothing, static_cast<float>(own[i])));
    }
  }
}

}  // namespace

Picture picture_of(const MapView& sample) {
  const Tensor image = sample["image"];
  if (image.dtype() != DType::u8 || (image.size(0) != 1 && image.size(0) != 3))
    throw InputError("it changes colours only in grey or RGB pictures of 8 bits; store 'image' as uint8.");
  return Picture(image.permute({1, 2, 0}));
}

Picture adjust_brightness(const Picture& picture, double factor) {
  return looked_up(picture, table_of([blend = Blend(factor)](int level) { return blend(level, 0); }));
}

Picture adjust_contrast(const Picture& picture, double factor) {
  const float mean =
      static_cast<float>(sum_of_greys(picture)) / static_cast<float>(picture.height * picture.width);
  return looked_up(picture, table_of([&, blend = Blend(factor)](int level) { return blend(level, mean); }));
}

Picture adjust_saturation(const Picture& picture, double factor) {
  if (picture.channels == 1) return picture;
  Picture result = picture.blank();
  saturate(picture.data, result.data, picture.height * picture.width, Blend(factor));
  return result;
}

Picture adjust_sharpness(const Picture& picture, double factor) {
  Picture result = picture.blank();
  std::copy_n(picture.data, picture.height * picture.row_length(), result.data);
  sharpen(picture, result, static_cast<float>(1 - factor));
  return result;
}

Picture adjust_hue(const Picture& picture, double turn) {
  if (picture.channels == 1) return picture;
  Picture result = picture.blank();
  turn_hues(picture.data, result.data, picture.height * picture.width, static_cast<float>(6 * turn));
  return result;
}

Picture posterize(const Picture& picture, int64_t bits) {
  return looked_up(picture, table_of([&](int level) { return level >> (8 - bits) << (8 - bits); }));
}

Picture solarize(const Picture& picture, double threshold) {
  const auto least = static_cast<int>(std::ceil(static_cast<float>(threshold)));
  return looked_up(picture, table_of([&](int level) { return level >= least ? 255 - level : level; }));
}

Picture autocontrast(const Picture& picture) { return by_histogram(picture, stretching); }

Picture equalize(const Picture& picture) { return by_histogram(picture, flattening); }

}  // namespace transforms
