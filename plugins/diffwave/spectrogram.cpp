#include "spectrogram.h"

#include <bit>

namespace diffwave {
namespace {

/// Triangles of area 1 that are evenly spaced on Slaney's scale, read at the frequencies `bins`.
Tensor mel_filters(const Tensor& bins, int64_t bands, double lowest, double highest) {
  const double growth = std::log(6.4) / 27;  // The scale is linear up to 15 mel, which is 1000 Hz.
  const auto mel = [&](double hertz) {
    return hertz < 1000 ? hertz * 0.015 : 15 + (std::log(hertz / 1000) / growth);
  };
  const Tensor mels = graft::linspace(mel(lowest), mel(highest), bands + 2, DType::f64).unsqueeze(1);
  const Tensor edges = where(mels < 15, mels / 0.015, exp((mels - 15) * growth) * 1000);
  const Tensor left = edges.narrow(0, 0, bands);
  const Tensor peak = edges.narrow(0, 1, bands);
  const Tensor right = edges.narrow(0, 2, bands);
  return (relu(minimum((bins - left) / (peak - left), (right - bins) / (right - peak))) * 2 / (right - left))
      .to(DType::f32);
}

}  // namespace

Spectrogram::Spectrogram(const graft::MapView& data, int64_t rate, int64_t bands, int64_t hop) {
  const auto integer = [&](const char* key, int64_t fallback) {
    return data.has(key) ? data.integer(key) : fallback;
  };
  const auto real = [&](const char* key, double fallback) {
    return data.has(key) ? data.real(key) : fallback;
  };
  const double nyquist = static_cast<double>(rate) / 2;
  hop_ = hop > 0 ? hop : static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(rate / 125)));
  fft_ = integer("mel.fft", 4 * hop_);
  floor_ = real("mel.floor", 1e-5);
  window_ = graft::hann_window(integer("mel.window", fft_));
  const Tensor bins = graft::arange((fft_ / 2) + 1, DType::f64) * (2 * nyquist / static_cast<double>(fft_));
  filters_ = mel_filters(bins, bands > 0 ? bands : 80, real("mel.min_frequency", 0),
                         real("mel.max_frequency", std::min(8000.0, nyquist)));
}

Tensor Spectrogram::operator()(const Tensor& audio) const {
  const graft::Autocast full_precision(false);
  const Tensor clips = extend(audio.squeeze(1), fft_ / 2 + 2);  // Long enough to be reflected.
  const Tensor padded = pad(clips, {fft_ / 2, fft_ - (fft_ / 2)}, "reflect");
  const Tensor frames = stft(padded, fft_, hop_, window_.size(0), window_, /*center=*/false, "reflect",
                             /*normalized=*/false, /*onesided=*/true, /*return_complex=*/true);
  return log(matmul(filters_, abs(cut(frames, {0, 1 + (audio.size(2) / hop_)}))).clamp_min(floor_));
}

Tensor paint(const std::vector<Tensor>& mels) {
  const double range = std::log(1e4);
  const Tensor darkest = mels.front().amax({1, 2}, true) - range;
  std::vector<Tensor> panels;
  for (const Tensor& mel : mels) {
    if (!panels.empty()) panels.push_back(ones_like(mel.narrow(1, 0, 1)));
    panels.push_back(((mel - darkest) / range).flip({1}));
  }
  const int64_t zoom = std::clamp<int64_t>(160 / mels.front().size(1), 1, 4);
  const Tensor level =
      graft::cat(panels, 1).clamp(0, 1).repeat_interleave(zoom, 1).repeat_interleave(zoom, 2);
  // From black through purple and orange to white.
  const Tensor blue = minimum(level * 1.6, 1.2 - (level * 1.6));
  return graft::stack({(level - 0.1) * 1.6, (level - 0.45) * 1.9, maximum(blue, (level - 0.8) * 5)}, 1)
      .clamp(0, 1);
}

}  // namespace diffwave
