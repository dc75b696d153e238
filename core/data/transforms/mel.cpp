#include "data/transforms/mel.h"

#include <ATen/Parallel.h>
#include <ATen/ops/fft_rfft.h>
#include <ATen/ops/stft.h>
#include <ATen/ops/view_as_real.h>
#include <dlfcn.h>

#include <algorithm>
#include <cmath>
#include <complex>
#include <numbers>
#include <numeric>

#include "base/error.h"
#include "tensor/tensor.h"

namespace graft::core {

/// A triangle of area 1, read at the bins that it covers.
struct MelBand {  // NOLINT(misc-use-internal-linkage): the Plan, which the header declares, holds some.
  int64_t first_bin = 0;
  std::vector<double> weights;
};

namespace {

constexpr int64_t largest_fft = 1 << 16;

void check(const MelSettings& settings) {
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

Tensor make_window(const MelSettings& settings) {
  const Array array(DType::f64, {settings.fft});
  const std::span window = array.as<double>();
  std::ranges::fill(window, 0);
  const int64_t start = (settings.fft - settings.window) / 2;
  for (int64_t j = 0; j < settings.window; ++j) {
    window[start + j] = 0.5 - (0.5 * std::cos(2 * std::numbers::pi * static_cast<double>(j) /
                                              static_cast<double>(settings.window)));
  }
  return to_tensor(array);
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

/// MKL would start a team of threads for each small FFT, beside each of the loader's own. LibTorch has no
/// switch for one thread alone, and may be built without MKL.
class OneFftThread {
 public:
  OneFftThread() = default;
  OneFftThread(const OneFftThread&) = delete;
  OneFftThread& operator=(const OneFftThread&) = delete;
  ~OneFftThread() { exchange_threads(before_); }

 private:
  static int exchange_threads(int count) {
    static const auto set = reinterpret_cast<int (*)(int)>(dlsym(RTLD_DEFAULT, "MKL_Set_Num_Threads_Local"));
    at::internal::lazy_init_num_threads();  // Or that would set it again.
    return set == nullptr ? 0 : set(count);
  }

  int before_ = exchange_threads(1);
};

}  // namespace

struct MelSpectrogram::Plan {
  /// Of each frame, with real and imaginary parts in turn.
  Tensor spectra(const Tensor& samples) const {
    if (matrix.defined()) return samples.unfold(0, settings.fft, settings.hop).mm(matrix);
    return at::stft(samples, settings.fft, settings.hop, settings.fft, window, /*normalized=*/false,
                    /*onesided=*/true, /*return_complex=*/true)
        .t();
  }

  MelSettings settings;
  Tensor window;
  std::vector<MelBand> bands;
  /// The window and the transform in one, if the FFT is so short that planning it would take longer than this
  /// product.
  Tensor matrix;
};

MelSpectrogram::MelSpectrogram(const MelSettings& settings) {
  check(settings);
  Plan plan{settings, make_window(settings), make_bands(settings)};
  const OneFftThread alone;
  if (settings.fft <= 128) plan.matrix = at::view_as_real(at::fft_rfft(plan.window.diag())).flatten(1);
  plan_ = std::make_shared<const Plan>(std::move(plan));
}

Array MelSpectrogram::operator()(std::span<const float> samples) const {
  const MelSettings& settings = plan_->settings;
  const int64_t frames = 1 + (std::ssize(samples) / settings.hop);
  Array mel(DType::f32, {settings.bands, frames});
  std::vector<double> bins((settings.fft / 2) + 1);
  const OneFftThread alone;
  // Pieces this short bound the memory, and LibTorch leaves them to the loader's own thread.
  const int64_t frames_per_piece = std::max<int64_t>((1 << 14) / settings.fft, 1);
  for (int64_t first = 0; first < frames; first += frames_per_piece) {
    const int64_t count = std::min(frames_per_piece, frames - first);
    const Array piece(DType::f64, {((count - 1) * settings.hop) + settings.fft});
    for (int64_t at = (first * settings.hop) - (settings.fft / 2); double& value : piece.as<double>())
      value = reflected(samples, at++);
    const Array values = to_array(plan_->spectra(to_tensor(piece)));
    for (int64_t frame = 0; frame < count; ++frame) {
      // Without the guard against overflow that makes abs() slow; samples are floats.
      std::ranges::transform(
          values[frame].as<std::complex<double>>(), bins.begin(), [](std::complex<double> value) {
            return std::sqrt((value.real() * value.real()) + (value.imag() * value.imag()));
          });
      for (int64_t b = 0; b < settings.bands; ++b) {
        const MelBand& band = plan_->bands[b];
        const double value =
            std::inner_product(band.weights.begin(), band.weights.end(), bins.begin() + band.first_bin, 0.0);
        mel.as<float>()[(b * frames) + first + frame] =
            static_cast<float>(std::log(std::max(value, settings.floor)));
      }
    }
  }
  return mel;
}

}  // namespace graft::core
