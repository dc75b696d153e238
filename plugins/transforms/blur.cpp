// gaussian_blur: a separable convolution, with the picture mirrored at its edges.
#include <numeric>

#include "raster.h"

namespace transforms {
namespace {

std::vector<float> gaussian(int64_t size, double sigma) {
  std::vector<double> exact;
  for (int64_t place = -(size / 2); place <= size / 2; ++place)
    exact.push_back(std::exp(-std::pow(to_double(place) / sigma, 2) / 2));
  const double total = std::accumulate(exact.begin(), exact.end(), 0.0);
  std::vector<float> weights(exact.size());
  // Far tails would be subnormal, which is slow.
  std::ranges::transform(exact, weights.begin(), [&](double weight) {
    return weight < 1e-9 ? 0 : static_cast<float>(weight / total);
  });
  return weights;
}

/// Mirrors an index about the first and the last pixel, as often as it takes.
int64_t reflected(int64_t index, int64_t length) {
  const int64_t period = std::max<int64_t>(2 * (length - 1), 1);
  const int64_t phase = std::abs(index) % period;
  return std::min(phase, period - phase);
}

template <class T>
[[gnu::always_inline]] inline void add_weighted(float* __restrict sums, const T* __restrict values,
                                                int64_t count, float weight) {
  if (weight == 0) return;
  for (int64_t i = 0; i < count; ++i) sums[i] += weight * static_cast<float>(values[i]);
}

template <class T>
ALSO_FOR_AVX2 void convolve(const Raster<T>& source, const Raster<T>& result,
                            const std::vector<float>& across, const std::vector<float>& down) {
  const int64_t channels = source.channels;
  const int64_t length = source.row_length();
  const int64_t margin = std::ssize(across) / 2;
  std::vector<float> padded(length + (2 * margin * channels));
  std::vector<float> sums(length);
  float* line = &padded[margin * channels];
  for (int64_t y = 0; y < source.height; ++y) {
    std::fill_n(line, length, 0.0F);
    for (int64_t row = y - (std::ssize(down) / 2); const float weight : down)
      add_weighted(line, source.row(reflected(row++, source.height)), length, weight);
    for (int64_t out = 1; out <= margin; ++out) {
      for (const int64_t x : {-out, source.width - 1 + out})
        std::copy_n(line + (reflected(x, source.width) * channels), channels, line + (x * channels));
    }
    std::ranges::fill(sums, 0.0F);
    for (int64_t x = 0; const float weight : across)
      add_weighted(sums.data(), &padded[channels * x++], length, weight);
    const float* __restrict from = sums.data();
    T* __restrict to = result.row(y);
    for (int64_t i = 0; i < length; ++i) to[i] = rounded_to<T>(from[i]);
  }
}

class GaussianBlur {
 public:
  explicit GaussianBlur(const Options& options)
      : sizes_(options.integers("kernel_size", {}, {1, 1023},
                                "An odd number of pixels, or [across, down]. By default it reaches three "
                                "times sigma each way.")),
        sigmas_(interval_of(options.reals("sigma", {0.1, 2.0}, {0, 170, GRAFT_OPTION_ABOVE_MIN},
                                          "The range of the standard deviation, in pixels."),
                            "sigma")),
        probability_(read_probability(options)) {
    if (sizes_.size() > 2 || std::ranges::any_of(sizes_, [](int64_t size) { return size % 2 == 0; }))
      throw InputError("kernel_size must be one odd number, or two.");
  }

  static void open(const Map& data) { picture_shape(data); }

  void on_sample(const Context& context, const Map& sample) const {
    Chance chance(context, 2);
    if (!chance.happens(probability_)) return;
    const double sigma = chance.in(sigmas_);
    const int64_t wide_enough = (2 * static_cast<int64_t>(std::ceil(3 * sigma))) + 1;
    const std::vector<float> across = gaussian(sizes_.empty() ? wide_enough : sizes_.front(), sigma);
    const std::vector<float> down = gaussian(sizes_.empty() ? wide_enough : sizes_.back(), sigma);
    sample.set("image", through_raster(sample["image"], [&](const auto& source) {
                 auto result = source.blank();
                 convolve(source, result, across, down);
                 return result;
               }));
  }

 private:
  std::vector<int64_t> sizes_;
  Interval sigmas_;
  double probability_;
};

}  // namespace

GRAFT_TRANSFORM(gaussian_blur, GaussianBlur, "Blurs a picture by a Gaussian of random width.");

}  // namespace transforms
