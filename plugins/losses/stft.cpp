// The multi-resolution STFT loss of Parallel WaveGAN (Yamamoto, Song and Kim, arXiv:1910.11480).
#include "common.h"

namespace losses {
namespace {

using graft::InputError;
using graft::Tensor;

struct Resolution {
  int64_t fft;
  int64_t hop;
  int64_t window;

  /// signals [R, L] -> [R, bins, ⌈L/hop⌉]. Frame f is centred on sample f·hop, and outside the signal is
  /// silence.
  Tensor magnitudes(const Tensor& signals) const {
    constexpr double least_power = 1e-7;
    const Tensor spectra =
        stft(pad(signals, {fft / 2, (fft - 1) / 2}), fft, hop, window, graft::hann_window(window),
             /*center=*/false, "constant", /*normalized=*/false, /*onesided=*/true,
             /*return_complex=*/true);
    return sqrt((square(real(spectra)) + square(imag(spectra))).clamp_min(least_power));
  }
};

class MultiResolutionStft {
 public:
  static constexpr std::array kinds{GRAFT_SLOT_PAIR};

  explicit MultiResolutionStft(const graft::Options& options) {
    const auto ffts =
        options.integers("fft", {512, 1024, 2048}, {2, 1 << 16}, "Samples in a frame, for each resolution.");
    const auto hops = options.integers("hop", {}, {1, 1 << 16},
                                       "Samples between frames; by default a quarter of the window.");
    const auto windows =
        options.integers("window", {}, {2, 1 << 16}, "Lengths of the Hann windows; by default the frames'.");
    const auto fits = [&](const graft::Shape& list) { return list.empty() || list.size() == ffts.size(); };
    if (ffts.empty() || !fits(hops) || !fits(windows)) {
      throw InputError("fft, hop and window need one entry for each resolution, but they are ",
                       graft::to_string(ffts), ", ", graft::to_string(hops), " and ",
                       graft::to_string(windows), '.');
    }
    for (size_t i = 0; i < ffts.size(); ++i) {
      const int64_t window = windows.empty() ? ffts[i] : windows[i];
      if (window > ffts[i])
        throw InputError("a window of ", window, " does not fit an fft of ", ffts[i], '.');
      resolutions_.push_back({ffts[i], hops.empty() ? std::max<int64_t>(window / 4, 1) : hops[i], window});
    }
  }

  Tensor loss(const graft::Context& context, const graft::Slot& slot) const {
    const graft::Autocast full_precision(false);
    const Tensor whole = slot["target"];
    if (whole.dim() < 2 || whole.dim() > 3 || whole.size(-1) < 2) {
      throw InputError("it compares signals [N, samples] or [N, channels, samples], but the slot holds ",
                       graft::to_string(whole.shape()), "; use a loss that takes any shape, such as l1.");
    }
    const Tensor given = weights_of(slot, whole);
    const Tensor weights = (given.defined() ? given : graft::ones(whole.shape())).flatten(0, -2);
    const auto signals = [&](const char* name) {
      return field(slot, name).flatten(0, -2).masked_fill(weights == 0, 0);
    };
    const Tensor prediction = signals("prediction");
    const Tensor target = signals("target");

    // Both parts are taken signal by signal, so that the split into micro-batches does not matter.
    std::vector<Tensor> parts;
    parts.reserve(resolutions_.size());
    for (const Resolution& resolution : resolutions_) {
      const Tensor x = resolution.magnitudes(prediction);
      const Tensor y = resolution.magnitudes(target);
      const Tensor frames = weights.slice(1, 0, std::nullopt, resolution.hop);
      const auto norm = [&](const Tensor& z) {
        return linalg_vector_norm(z * sqrt(frames).unsqueeze(1), 2, {1, 2});
      };
      parts.push_back(graft::stack({ratio(norm(x - y), norm(y)),
                                    ratio((abs(log(x / y)).mean({1}) * frames).sum({1}), frames.sum({1}))}));
    }
    const Tensor by_signal = graft::stack(parts).mean({0});
    const Tensor convergence = weighted_mean(by_signal[0], weights.sum({1}));
    const Tensor magnitude = weighted_mean(by_signal[1], weights.sum({1}));
    context.metric("convergence", convergence);
    context.metric("magnitude", magnitude);
    return convergence + magnitude;
  }

 private:
  std::vector<Resolution> resolutions_;
};

}  // namespace

GRAFT_LOSS(stft, MultiResolutionStft,
           "Spectral convergence and log-magnitude distance at several resolutions.");

}  // namespace losses
