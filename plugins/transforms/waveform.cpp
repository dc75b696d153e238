// gain and noise: changes of a clip's samples. The host then computes its mel spectrogram again.
#include "raster.h"

namespace transforms {
namespace {

void require_clips(const MapView& data) {
  if (!data.has("shape.audio")) throw InputError("it works on clips, but the data has no field 'audio'.");
}

Tensor clip_of(const MapView& sample) {
  const Tensor clip = sample["audio"];
  if (clip.dtype() != DType::f32) throw InputError("it needs 'audio' as float32.");
  return clip.contiguous();
}

/// As a factor on amplitudes.
double from_decibels(double decibels) { return std::pow(10, decibels / 20); }

double energy_of(std::span<const float> samples) {
  double sum = 0;
  for (const double sample : samples) sum += sample * sample;
  return sum;
}

class Gain {
 public:
  explicit Gain(const Options& options)
      : decibels_(
            interval_around(0,
                            options.reals("gain_db", 6, {-120, 120},
                                          "The range of the gain in decibels, or the greatest one either "
                                          "way. Nothing is clipped."),
                            "gain_db")),
        probability_(read_probability(options)) {}

  static void open(const Map& data) { require_clips(data); }

  void on_sample(const Context& context, const Map& sample) const {
    const Tensor clip = clip_of(sample);
    Chance chance(context, 2);
    if (!chance.happens(probability_)) return;
    const auto factor = static_cast<float>(from_decibels(chance.in(decibels_)));
    const Tensor result = empty_like(clip);
    std::ranges::transform(elements_of<float>(clip), elements_of<float>(result).begin(),
                           [&](float value) { return factor * value; });
    sample.set("audio", result);
  }

 private:
  Interval decibels_;
  double probability_;
};

class Noise {
 public:
  explicit Noise(const Options& options)
      : ratios_(interval_of(options.reals("snr", {10, 40}, {-120, 120},
                                          "The range of the signal-to-noise ratio, in decibels."),
                            "snr")),
        probability_(read_probability(options)) {}

  static void open(const Map& data) { require_clips(data); }

  void on_sample(const Context& context, const Map& sample) const {
    const Tensor clip = clip_of(sample);
    Chance chance(context, 2);
    if (!chance.happens(probability_) || clip.numel() == 0) return;
    const Tensor result = context.normal("noise", {1, clip.numel()}).view(clip.shape());
    const std::span<const float> signal = elements_of<float>(clip);
    const std::span<float> noise = elements_of<float>(result);
    const auto factor = static_cast<float>(std::sqrt(energy_of(signal) / energy_of(noise)) *
                                           from_decibels(-chance.in(ratios_)));
    std::ranges::transform(signal, noise, noise.begin(),
                           [&](float value, float added) { return value + (factor * added); });
    sample.set("audio", result);
  }

 private:
  Interval ratios_;
  double probability_;
};

}  // namespace

GRAFT_TRANSFORM(gain, Gain, "Makes a clip louder or softer at random.");
GRAFT_TRANSFORM(noise, Noise, "Adds white noise to a clip, at a random signal-to-noise ratio.");

}  // namespace transforms
