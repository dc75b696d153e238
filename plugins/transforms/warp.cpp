#include "warp.h"

#include <numbers>

#include "raster.h"

namespace transforms {
namespace {

/// Where along one axis of the source a pixel comes from. It works in float32 and in units of half the axis,
/// as torchvision does, so that a place midway between two pixels goes to the same one.
class SourceAxis {
 public:
  SourceAxis(Point slope, double offset, int64_t length)
      : half_(static_cast<float>(length) / 2),
        per_x_(static_cast<float>(slope.x) / half_),
        per_y_(static_cast<float>(slope.y) / half_),
        offset_(static_cast<float>(offset) / half_) {}

  /// From a place relative to the middle, to one at which the first pixel's centre is 0.
  [[gnu::always_inline]] float operator()(float x, float y) const {
    return (((x * per_x_) + (y * per_y_) + offset_ + 1) * half_) - 0.5F;
  }

 private:
  float half_;
  float per_x_;
  float per_y_;
  float offset_;
};

struct Sampling {
  SourceAxis across;
  SourceAxis down;
};

/// The inverse of the motion, for a grid that has `zoom` times the picture's pixels each way.
Sampling sampling_of(const Motion& motion, double zoom, int64_t height, int64_t width) {
  constexpr double degree = std::numbers::pi / 180;
  const double cosine = std::cos(motion.degrees * degree);
  const double sine = std::sin(motion.degrees * degree);
  const Point lean{std::tan(motion.shear.x * degree), std::tan(motion.shear.y * degree)};
  // Where the two unit vectors go. They span an area of 1, so the inverse has the same four numbers.
  const Point right{cosine + (sine * lean.y), sine - (cosine * lean.y)};
  const Point down{-sine - (right.x * lean.x), cosine - (right.y * lean.x)};
  const Point moved{motion.centre.x + motion.shift.x, motion.centre.y + motion.shift.y};
  const auto axis = [&](Point unscaled, double centre, int64_t length) {
    const Point slope{unscaled.x / motion.scale, unscaled.y / motion.scale};
    return SourceAxis(slope, zoom * (centre - (slope.x * moved.x) - (slope.y * moved.y)), length);
  };
  return {axis({down.y, -down.x}, motion.centre.x, width),
          axis({-right.y, right.x}, motion.centre.y, height)};
}

[[gnu::always_inline]] inline float from_middle(int32_t index, int64_t length) {
  return static_cast<float>(index) - (static_cast<float>(length - 1) / 2);
}

/// Copies the pixels with these numbers, and `fill` for -1.
template <class T>
[[gnu::always_inline]] inline void gather_pixels(std::span<const int32_t> numbers, const T* pixels,
                                                 const T* fill, int64_t channels, T* __restrict to) {
  for (const int32_t number : numbers) {
    const T* from = number < 0 ? fill : pixels + (number * channels);
    for (int64_t c = 0; c < channels; ++c) *to++ = from[c];
  }
}

template <class T>
ALSO_FOR_AVX2 void take_nearest(const Raster<T>& source, const Raster<T>& result, const Sampling sampling,
                                const T* fill) {
  const auto width = static_cast<int32_t>(source.width);
  const auto height = static_cast<int32_t>(source.height);
  std::vector<int32_t> numbers(width);
  for (int32_t row = 0; row < height; ++row) {
    for (int32_t column = 0; column < width; ++column) {
      const auto nearest = [&](const SourceAxis& axis, int32_t length) {
        const float place = axis(from_middle(column, width), from_middle(row, height));
        return static_cast<int32_t>(std::rint(std::min(std::max(place, -1.0F), static_cast<float>(length))));
      };
      const int32_t x = nearest(sampling.across, width);
      const int32_t y = nearest(sampling.down, height);
      numbers[column] = std::min(x, y) >= 0 && std::max(x - width, y - height) < 0 ? (y * width) + x : -1;
    }
    if (source.channels == 3) {  // The constant unrolls the copy.
      gather_pixels<T>(numbers, source.data, fill, 3, result.row(row));
    } else {
      gather_pixels<T>(numbers, source.data, fill, source.channels, result.row(row));
    }
  }
}

/// The two pixels around a place on one axis. One that lies outside has no weight.
struct Neighbours {
  [[gnu::always_inline]] Neighbours(float place, int64_t length) {
    const float near = std::clamp(place, -1.0F, static_cast<float>(length));
    const float before = std::floor(near);
    const auto index = static_cast<int64_t>(before);
    first = std::clamp<int64_t>(index, 0, length - 1);
    second = std::min(index + 1, length - 1);
    first_weight = first == index ? 1 - (near - before) : 0;
    second_weight = second == index + 1 ? near - before : 0;
  }

  int64_t first;
  int64_t second;
  float first_weight;
  float second_weight;
};

/// With `fades`, a pixel on the source's edge counts by the square of its cover, as in torchvision.
template <class T>
ALSO_FOR_AVX2 void take_bilinear(const Raster<T>& source, const Raster<T>& result, const Sampling sampling,
                                 const T* fill, bool fades) {
  const int64_t channels = source.channels;
  const int64_t width = source.width;
  const int64_t height = source.height;
  const T* pixels = source.data;
  for (int32_t row = 0; row < height; ++row) {
    const std::span<T> line(result.row(row), width * channels);
    for (int32_t column = 0; column < width; ++column) {
      const Neighbours x(sampling.across(from_middle(column, width), from_middle(row, height)), width);
      const Neighbours y(sampling.down(from_middle(column, width), from_middle(row, height)), height);
      const float cover = (x.first_weight + x.second_weight) * (y.first_weight + y.second_weight);
      for (int64_t c = 0; c < channels; ++c) {
        const auto along = [&](int64_t from) {
          const T* values = pixels + (from * width * channels) + c;
          return (x.first_weight * static_cast<float>(values[x.first * channels])) +
                 (x.second_weight * static_cast<float>(values[x.second * channels]));
        };
        const float inside = (y.first_weight * along(y.first)) + (y.second_weight * along(y.second));
        line[(column * channels) + c] =
            rounded_to<T>((fades ? inside * cover : inside) + ((1 - cover) * static_cast<float>(fill[c])));
      }
    }
  }
}

struct Filling {
  const char* option;
  std::vector<double> values;
  bool fades;
};

template <class T>
Raster<T> warped(const Raster<T>& source, const Sampling& sampling, bool bilinear, const Filling& filling) {
  std::vector<T> fill;
  for (const double value : by_channel(filling.values, source.channels, filling.option)) {
    if (std::same_as<T, uint8_t> && (value < 0 || value > 255))
      throw InputError(filling.option, " is ", value, ", but must be from 0 to 255 for values of 8 bits.");
    fill.push_back(static_cast<T>(value));
  }
  Raster<T> result = source.blank();
  if (bilinear) {
    take_bilinear(source, result, sampling, fill.data(), filling.fades);
  } else {
    take_nearest(source, result, sampling, fill.data());
  }
  return result;
}

}  // namespace

Warp::Warp(const Options& options, const std::vector<double>& usual_fill)
    : bilinear_(options.choice("interpolation", {"nearest", "bilinear"},
                               "How a moved picture is read. Masks of integers always take the nearest.") ==
                "bilinear"),
      fill_(options.reals("fill", usual_fill, {-1e9, 1e9},
                          "What lies outside a moved picture, from 0 to 255: one level, or one for each "
                          "channel. By default it is black.")),
      mask_fill_(options.real("mask_fill", 0, {-1e9, 1e9},
                              "What lies outside a moved mask, such as the class that the loss ignores.")) {}

void Warp::open(const MapView& data) { masks_ = masks_of(data); }

void Warp::operator()(const Map& sample, const Motion& motion) const {
  const int64_t height = sample["image"].size(-2);
  const auto moved = [&](const Tensor& field, bool bilinear, const Filling& filling) {
    const double zoom = to_double(field.size(-2)) / to_double(height);
    const Sampling sampling = sampling_of(motion, zoom, field.size(-2), field.size(-1));
    return through_raster(field,
                          [&](const auto& source) { return warped(source, sampling, bilinear, filling); });
  };
  sample.set("image", moved(sample["image"], bilinear_, {"fill", fill_, !fill_.empty()}));
  for (const Grid& mask : masks_) {
    const Tensor field = mask.of(sample);
    mask.set(sample, moved(field, bilinear_ && holds_reals(field), {"mask_fill", {mask_fill_}, false}));
  }
}

}  // namespace transforms
