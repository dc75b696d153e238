// What the transforms share: their ranges, their random numbers, and the fields that they work on.
#pragma once

#include <graft/graft.hpp>

#include <algorithm>
#include <cmath>

namespace transforms {

using graft::Context;
using graft::DType;
using graft::InputError;
using graft::Map;
using graft::MapView;
using graft::Options;
using graft::Range;
using graft::Shape;
using graft::Tensor;

inline double to_double(int64_t number) { return static_cast<double>(number); }

struct Interval {
  double low = 0;
  double high = 0;

  /// Turns a uniform number or tensor in [0, 1) into one in the interval.
  auto at(const auto& uniform) const { return low + ((high - low) * uniform); }
  Interval log() const { return {std::log(low), std::log(high)}; }
};

/// An option that is [least, greatest], or one number for both.
inline Interval interval_of(std::span<const double> values, const char* name) {
  if (values.empty() || values.size() > 2 || values.front() > values.back())
    throw InputError(name, " must be one number, or two with the lower one first.");
  return {values.front(), values.back()};
}

/// An option that is [least, greatest], or the greatest distance from `centre`. If empty, it is the centre.
inline Interval interval_around(double centre, std::span<const double> values, const char* name) {
  if (values.size() > 1) return interval_of(values, name);
  const double distance = values.empty() ? 0 : values[0];
  if (distance < 0) throw InputError(name, " must not be negative if it is one number.");
  return {centre - distance, centre + distance};
}

inline double read_probability(const Options& options, double fallback = 1) {
  return options.real("p", fallback, {0, 1}, "The probability that it is applied.");
}

/// All the random numbers of one sample, from one draw.
class Chance {
 public:
  Chance(const Context& context, int64_t count)
      : numbers_(context.uniform("chance", {1, count}).values<float>()) {}

  bool happens(double probability) { return next() < probability; }
  /// Rounded to float32, as in torchvision: a factor's last bits can decide a level.
  double in(Interval interval) { return static_cast<float>(interval.at(next())); }
  int64_t below(int64_t limit) { return static_cast<int64_t>(next() * to_double(limit)); }

 private:
  double next() { return numbers_.at(used_++); }

  std::vector<float> numbers_;
  size_t used_ = 0;
};

/// [C, H, W] of the data's pictures.
inline Shape picture_shape(const MapView& data) {
  if (!data.has("shape.image")) throw InputError("it works on pictures, but the data has no field 'image'.");
  Shape shape = data.integers("shape.image");
  if (shape.size() != 3 || shape.back() < 1)
    throw InputError("it needs an 'image' [C, H, W], but that is ", graft::to_string(shape), '.');
  return shape;
}

/// Checks an option that has a value for each channel, or one for all, and gives one for each.
inline std::vector<double> by_channel(std::vector<double> values, int64_t channels, const char* name) {
  if (values.size() > 1 && std::ssize(values) != channels)
    throw InputError(name, " has ", values.size(), " numbers, for ", channels, " channel(s).");
  values.resize(static_cast<size_t>(channels), values.empty() ? 0 : values[0]);
  return values;
}

/// A field of a sample or a batch, seen with its rows and columns as the last two axes.
struct Grid {
  std::string name;
  bool channels_last = false;

  Tensor of(const MapView& fields) const {
    return channels_last ? fields[name].movedim(-1, -3) : fields[name];
  }
  void set(const Map& fields, const Tensor& planes) const {
    fields.set(name, channels_last ? planes.movedim(-3, -1) : planes);
  }
};

/// The fields that go where the picture's pixels go: masks, depth maps and the like.
inline std::vector<Grid> masks_of(const MapView& data) {
  const Shape picture = picture_shape(data);
  std::vector<Grid> masks;
  if (!data.has("moves_with_image")) return masks;
  for (const std::string& name : data.texts("moves_with_image")) {
    const Shape shape = data.integers("shape." + name);
    masks.push_back({name, shape.size() == 3 && shape[1] * picture[2] != shape[2] * picture[1]});
  }
  return masks;
}

inline bool holds_reals(const Tensor& tensor) {
  const DType dtype = tensor.dtype();
  return dtype == DType::f32 || dtype == DType::f64 || dtype == DType::f16 || dtype == DType::bf16;
}

/// Whether each of `places` is at least `start`, and below `end`.
inline Tensor between(const Tensor& places, const Tensor& start, const Tensor& end) {
  return (places >= start) & (places < end);
}

}  // namespace transforms
