// Two passes in 8-bit fixed point, across and then down. The roundings are Pillow's, so that a model
// sees the same pixels here as it does in Python.
#include "image/resample.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "base/error.h"

// Clang fails to emit the templates that such clones use.
#if defined(__x86_64__) && !defined(__clang__)
#define ALSO_FOR_AVX2 __attribute__((target_clones("avx2", "default")))
#else
#define ALSO_FOR_AVX2
#endif

namespace graft::core {
namespace {

/// Leaves 8 bits for a pixel, one for the bicubic filter's overshoot and one for the sign.
constexpr int fraction_bits = 22;
constexpr int32_t one_half = 1 << (fraction_bits - 1);

/// The channels of a pixel, and whatever follows them.
using Lanes = int32_t __attribute__((vector_size(16)));
constexpr int64_t lane_count = 4;
/// The pass across takes this many rows together, to load each weight once for all of them.
constexpr int64_t rows_at_once = 4;

double radius_of(Filter filter) {
  if (filter == Filter::box) return 0.5;
  return filter == Filter::bilinear ? 1 : 2;
}

double response(Filter filter, double x) {
  if (filter == Filter::box) return x > -0.5 && x <= 0.5 ? 1 : 0;
  x = std::abs(x);
  if (filter == Filter::bilinear) return std::max(1 - x, 0.0);
  // Keys's cubic with a = -1/2.
  if (x < 1) return (((1.5 * x) - 2.5) * x * x) + 1;
  return x < 2 ? (((((x - 5) * x) + 8) * x) - 4) * -0.5 : 0;
}

/// For each output along one axis, the inputs that it mixes and their weights.
struct Kernel {
  int64_t taps = 0;  ///< The most inputs that any output has; the weights of the others end in zeros.
  std::vector<int64_t> first;
  std::vector<int64_t> count;
  std::vector<int32_t> weights;  ///< [outputs, taps]

  int64_t begin() const { return first.front(); }
  int64_t end() const { return first.back() + count.back(); }
};

/// The ends are float32 because Pillow's are.
Kernel make_kernel(Filter filter, float from, float to, int64_t inputs, int64_t outputs) {
  const double scale = static_cast<double>(to - from) / static_cast<double>(outputs);
  const double stretch = std::max(scale, 1.0);
  const double radius = radius_of(filter) * stretch;
  const auto centre = [&](int64_t i) { return from + ((static_cast<double>(i) + 0.5) * scale); };
  const auto nearest_edge = [&](double x) {
    return std::clamp(static_cast<int64_t>(std::floor(x + 0.5)), int64_t{0}, inputs);
  };

  Kernel kernel;
  for (int64_t i = 0; i < outputs; ++i) {
    kernel.first.push_back(nearest_edge(centre(i) - radius));
    kernel.count.push_back(nearest_edge(centre(i) + radius) - kernel.first.back());
  }
  kernel.taps = std::max<int64_t>(std::ranges::max(kernel.count), 1);
  kernel.weights.resize(outputs * kernel.taps);

  std::vector<double> exact(kernel.taps);
  for (int64_t i = 0; i < outputs; ++i) {
    double total = 0;
    for (int64_t k = 0; k < kernel.count[i]; ++k) {
      exact[k] =
          response(filter, (static_cast<double>(kernel.first[i] + k) - centre(i) + 0.5) * (1 / stretch));
      total += exact[k];
    }
    for (int64_t k = 0; k < kernel.count[i] && total != 0; ++k) {
      const double weight = exact[k] / total * (1 << fraction_bits);
      kernel.weights[(i * kernel.taps) + k] = static_cast<int32_t>(weight + std::copysign(0.5, weight));
    }
  }
  return kernel;
}

[[gnu::always_inline]] inline void round_to_bytes(const int32_t* __restrict sums, uint8_t* __restrict out,
                                                  int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    out[i] = static_cast<uint8_t>(std::min(std::max((sums[i] + one_half) >> fraction_bits, 0), 255));
  }
}

/// Mixes along `rows_at_once` rows that are `in_stride` apart. Each store spills into the place of
/// the next pixel, which then overwrites it.
[[gnu::always_inline]] inline void mix_across(const Kernel& kernel, int64_t channels, const int32_t* in,
                                              int64_t in_stride, int32_t* out, int64_t out_stride) {
  const int64_t taps = kernel.taps;
  const int64_t begin = kernel.begin();
  const int32_t* weight = kernel.weights.data();
  for (const int64_t first : kernel.first) {
    std::array<Lanes, rows_at_once> sums{};
    const int32_t* source = in + ((first - begin) * channels);
    for (int64_t k = 0; k < taps; ++k, ++weight, source += channels) {
      for (int64_t r = 0; r < rows_at_once; ++r) {
        Lanes pixel;
        std::memcpy(&pixel, source + (r * in_stride), sizeof pixel);
        sums[r] += pixel * *weight;
      }
    }
    for (int64_t r = 0; r < rows_at_once; ++r) {
      const Lanes sum = sums[r];
      std::memcpy(out + (r * out_stride), &sum, sizeof sum);
    }
    out += channels;
  }
}

/// Fills `out` from the rows that start at `top`.
ALSO_FOR_AVX2 void resize_across(const Image& image, int64_t top, const Kernel& kernel, const Image& out) {
  const int64_t channels = image.channels();
  const int64_t in_length = (kernel.end() - kernel.begin()) * channels;
  const int64_t in_stride = in_length + (kernel.taps * channels) + lane_count;
  const int64_t out_length = out.width() * channels;
  const int64_t out_stride = out_length + lane_count;
  std::vector<int32_t> widened(rows_at_once * in_stride);
  std::vector<int32_t> sums(rows_at_once * out_stride);
  for (int64_t y = 0; y < out.height(); y += rows_at_once) {
    const int64_t rows = std::min(rows_at_once, out.height() - y);
    for (int64_t r = 0; r < rows; ++r) {
      const uint8_t* __restrict source = image.row(top + y + r) + (kernel.begin() * channels);
      int32_t* __restrict target = &widened[r * in_stride];
      for (int64_t i = 0; i < in_length; ++i) target[i] = source[i];
    }
    mix_across(kernel, channels, widened.data(), in_stride, sums.data(), out_stride);
    for (int64_t r = 0; r < rows; ++r) round_to_bytes(&sums[r * out_stride], out.row(y + r), out_length);
  }
}

/// `rows` starts at the kernel's first input.
ALSO_FOR_AVX2 void resize_down(const Image& rows, const Kernel& kernel, const Image& out) {
  const int64_t length = out.width() * out.channels();
  std::vector<int32_t> buffer(length);
  int32_t* __restrict sums = buffer.data();
  for (int64_t y = 0; y < out.height(); ++y) {
    std::fill_n(sums, length, 0);
    for (int64_t k = 0; k < kernel.count[y]; ++k) {
      const uint8_t* __restrict source = rows.row(kernel.first[y] - kernel.begin() + k);
      const int32_t weight = kernel.weights[(y * kernel.taps) + k];
      for (int64_t i = 0; i < length; ++i) sums[i] += source[i] * weight;
    }
    round_to_bytes(sums, out.row(y), length);
  }
}

/// Allows for the rounding of a region that was scaled along with its image.
bool lies_within(double start, double length, int64_t size) {
  constexpr double slack = 1e-3;
  return length > 0 && start >= -slack && start + length <= static_cast<double>(size) + slack;
}

}  // namespace

Image resize(const Image& image, Region region, Size size, Filter filter) {
  if (!lies_within(region.left, region.width, image.width()) ||
      !lies_within(region.top, region.height, image.height()) || size.width < 1 || size.height < 1 ||
      image.channels() > lane_count) {
    throw Error("cannot resize ", region.width, 'x', region.height, " pixels at (", region.left, ", ",
                region.top, ") of an image ", shape_text(image.pixels.shape()), " to ", size.width, 'x',
                size.height);
  }
  const Kernel across =
      make_kernel(filter, static_cast<float>(region.left), static_cast<float>(region.left + region.width),
                  image.width(), size.width);
  const Kernel down =
      make_kernel(filter, static_cast<float>(region.top), static_cast<float>(region.top + region.height),
                  image.height(), size.height);
  const Image rows({size.width, down.end() - down.begin()}, image.channels());
  resize_across(image, down.begin(), across, rows);
  Image resized(size, image.channels());
  resize_down(rows, down, resized);
  return resized;
}

}  // namespace graft::core
