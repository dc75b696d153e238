// The log-mel spectrogram by its definition, in plain loops.
#pragma once

#include <complex>
#include <numbers>

#include "support/support.h"

namespace graft::core {

/// Of a clip that is longer than `fft` / 2, with a window of `fft` samples and bands from 0 to `rate` / 2.
inline Array reference_mel(std::span<const float> clip, double rate, int64_t fft, int64_t hop,
                           int64_t bands) {
  constexpr double turn = 2 * std::numbers::pi;
  const double top = 15 + (27 * std::log(rate / 2000) / std::log(6.4));  // Slaney's scale, above 1000 Hz.
  const auto edge = [&](int64_t index) {
    const double mel = top * static_cast<double>(index) / static_cast<double>(bands + 1);
    return mel < 15 ? 200 * mel / 3 : 1000 * std::pow(6.4, (mel - 15) / 27);
  };
  const int64_t last = std::ssize(clip) - 1;
  const int64_t frames = 1 + (std::ssize(clip) / hop);
  const Array mel(DType::f32, {bands, frames});
  for (int64_t frame = 0; frame < frames; ++frame) {
    std::vector<double> sums(static_cast<size_t>(bands));
    for (int64_t bin = 0; bin <= fft / 2; ++bin) {
      std::complex<double> value;
      for (int64_t j = 0; j < fft; ++j) {
        const double phase = turn * static_cast<double>(j) / static_cast<double>(fft);
        const int64_t mirrored = last - std::abs(last - std::abs((frame * hop) + j - (fft / 2)));
        value += std::polar(0.5 - (0.5 * std::cos(phase)), phase * static_cast<double>(bin)) *
                 static_cast<double>(clip[mirrored]);
      }
      const double hertz = rate * static_cast<double>(bin) / static_cast<double>(fft);
      for (int64_t b = 0; b < bands; ++b) {
        const double height = std::min((hertz - edge(b)) / (edge(b + 1) - edge(b)),
                                       (edge(b + 2) - hertz) / (edge(b + 2) - edge(b + 1)));
        sums[b] += std::abs(value) * std::max(height, 0.0) * 2 / (edge(b + 2) - edge(b));
      }
    }
    for (int64_t b = 0; b < bands; ++b)
      mel[b].as<float>()[frame] = static_cast<float>(std::log(std::max(sums[b], 1e-5)));
  }
  return mel;
}

}  // namespace graft::core
