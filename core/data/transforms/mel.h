// Log-mel spectrograms: reflect padding, a periodic Hann window, magnitudes, Slaney's filters.
#pragma once

#include "data/transforms/fourier.h"
#include "tensor/array.h"

namespace graft::core {

struct MelSettings {
  int64_t rate = 22050;
  int64_t fft = 1024;
  int64_t window = 1024;  ///< At most `fft`; a shorter one is centred.
  int64_t hop = 256;
  int64_t bands = 80;
  double min_frequency = 0;
  double max_frequency = 8000;
  double floor = 1e-5;
};

/// A triangle of area 1, read at the bins that it covers.
struct MelBand {
  int64_t first_bin = 0;
  std::vector<double> weights;
};

/// Threads may share one.
class MelSpectrogram {
 public:
  explicit MelSpectrogram(const MelSettings& settings);

  /// samples [L] -> float32 [bands, 1 + L / hop], holding ln(max(value, floor)).
  Array operator()(std::span<const float> samples) const;

 private:
  MelSettings settings_;
  Fourier fourier_;
  std::vector<double> window_;
  std::vector<MelBand> bands_;
};

}  // namespace graft::core
