// Log-mel spectrograms of generated audio, to look at and to measure.
#pragma once

#include "common.h"

namespace diffwave {

class Spectrogram {
 public:
  /// With the settings of the data's `mel` section, as far as `data` has them, and else with frames of
  /// about 32 ms. An unconditional model passes 0 for `bands` and `hop`.
  Spectrogram(const graft::MapView& data, int64_t rate, int64_t bands, int64_t hop);

  /// audio [N, 1, L] -> [N, bands, 1 + L/hop]
  Tensor operator()(const Tensor& audio) const;
  int64_t hop() const { return hop_; }

 private:
  int64_t fft_;
  int64_t hop_;
  double floor_;
  Tensor window_;
  Tensor filters_;  ///< [bands, bins]
};

/// Log-mels [N, bands, F] of one shape -> pictures [N, 3, H, W] that have them one above the other, with
/// low frequencies at the bottom. The colours span the 80 dB below the peak of the first.
Tensor paint(const std::vector<Tensor>& mels);

}  // namespace diffwave
