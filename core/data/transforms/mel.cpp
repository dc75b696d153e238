#include "data/transforms/mel.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "base/error.h"

namespace graft::core {
namespace {

constexpr int64_t largest_fft = 1 << 16;

MelSettings checked(const MelSettings& settings) {
  const auto require = [](bool holds, const auto&... rule) {
    if (!holds) throw InputError("a mel spectrogram needs ", rule...);
  };
  const auto [rate, fft, window, hop, bands, low, high, least] = settings;
  require(rate >= 1, "a positive sample rate, not ", rate);
  require(fft >= 2 && fft <= largest_fft, "an FFT size from 2 to ", largest_fft, ", not ", fft);
  require(window >= 2 && window <= fft, "a window from 2 to the FFT size of ", fft, ", not ", window);
  require(hop >= 1, "a positive hop, not ", hop);
  require(bands >= 1 && bands <= (fft / 2) + 1, "from 1 to ", (fft / 2) + 1, " bands at an FFT size of ", fft,
          ", not ", bands);
  require(low >= 0 && low < high, "a lowest frequency from 0 to below the highest of ", high, " Hz, not ",
          low);
  const double nyquist = static_cast<double>(rate) / 2;
  require(high <= nyquist, "a highest frequency of at most half the sample rate, ", nyquist, " Hz, not ",
          high);
  require(least > 0 && std::isfinite(least), "a positive floor, not ", least);
  return settings;
}

// Slaney's scale is linear up to 1000 Hz, which is 15 mel, and logarithmic above.
double mel_of(double hertz) {
  return hertz < 1000 ? 3 * hertz / 200 : 15 + (27 * std::log(hertz / 1000) / std::log(6.4));
}

double hertz_of(double mel) {
  return mel < 15 ? 200 * mel / 3 : 1000 * std::exp((mel - 15) * std::log(6.4) / 27);
}

std::vector<MelBand> make_bands(const MelSettings& settings) {
  const double lowest = mel_of(settings.min_frequency);
  const double step = (mel_of(settings.max_frequency) - lowest) / static_cast<double>(settings.bands + 1);
  const auto edge = [&](int64_t index) { return hertz_of(lowest + (static_cast<double>(index) * step)); };
  const double bin_width = static_cast<double>(settings.rate) / static_cast<double>(settings.fft);

  std::vector<MelBand> bands(settings.bands);
  for (int64_t b = 0; b < settings.bands; ++b) {
    const double low = edge(b);
    const double peak = edge(b + 1);
    const double high = edge(b + 2);
    bands[b].first_bin = static_cast<int64_t>(low / bin_width) + 1;
    for (int64_t bin = bands[b].first_bin; bin <= settings.fft / 2; ++bin) {
      const double hertz = static_cast<double>(bin) * bin_width;
      if (hertz >= high) break;
      bands[b].weights.push_back(std::min((hertz - low) / (peak - low), (high - hertz) / (high - peak)) * 2 /
                                 (high - low));
    }
  }
  return bands;
}

std::vector<double> make_window(const MelSettings& settings) {
  std::vector<double> window(settings.fft);
  const int64_t start = (settings.fft - settings.window) / 2;
  for (int64_t j = 0; j < settings.window; ++j) {
    window[start + j] = 0.5 - (0.5 * std::cos(2 * std::numbers::pi * static_cast<double>(j) /
                                              static_cast<double>(settings.window)));
  }
  return window;
}

/// The clip mirrored at both ends, again and again if it is shorter than the padding.
double reflected(std::span<const float> samples, int64_t index) {
  const int64_t length = std::ssize(samples);
  if (index >= 0 && index < length) return samples[index];
  if (length < 2) return length == 0 ? 0 : samples[0];
  const int64_t period = 2 * (length - 1);
  const int64_t phase = std::abs(index) % period;
  return samples[std::min(phase, period - phase)];
}

}  // namespace

MelSpectrogram::MelSpectrogram(const MelSettings& settings)
    : settings_(checked(settings)),
      fourier_(settings.fft),
      window_(make_window(settings)),
      bands_(make_bands(settings)) {}

Array MelSpectrogram::operator()(std::span<const float> samples) const {
  const int64_t frames = 1 + (std::ssize(samples) / settings_.hop);
  Array mel(DType::f32, {settings_.bands, frames});
  Fourier::Values values(settings_.fft);
  std::vector<double> magnitudes((settings_.fft / 2) + 1);
  for (int64_t frame = 0; frame < frames; ++frame) {
    const int64_t start = (frame * settings_.hop) - (settings_.fft / 2);
    for (int64_t j = 0; j < settings_.fft; ++j) values[j] = window_[j] * reflected(samples, start + j);
    fourier_(values);
    for (size_t bin = 0; bin < magnitudes.size(); ++bin) magnitudes[bin] = std::sqrt(std::norm(values[bin]));
    for (int64_t b = 0; b < settings_.bands; ++b) {
      const MelBand& band = bands_[b];
      const double value = std::inner_product(band.weights.begin(), band.weights.end(),
                                              magnitudes.begin() + band.first_bin, 0.0);
      mel.as<float>()[(b * frames) + frame] = static_cast<float>(std::log(std::max(value, settings_.floor)));
    }
  }
  return mel;
}

}  // namespace graft::core
