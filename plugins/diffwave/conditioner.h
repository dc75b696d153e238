// How a block of a vocoder reads the mel spectrogram.
#pragma once

#include "layers.h"

namespace diffwave {

/// How a block that runs below the audio's rate is given the mel.
struct Pooling {
  int64_t factor = 1;     ///< Samples for each of the block's positions.
  bool truncate = false;  ///< Take the start of the full-rate mel, and not the mean over each position.
};

/// A transposed convolution over bands and frames with the kernel (3, 2·factor), and a leaky ReLU.
/// [N, bands, F] -> [N, bands, F·factor].
class Upsampler {
 public:
  Upsampler(const Scope& scope, int64_t factor) : affine_(scope, {1, 1, 3, 2 * factor}), factor_(factor) {}
  /// Only this span of the result.
  Tensor operator()(const Tensor& mel, Span span, Pass& pass) const;
  int64_t factor() const { return factor_; }

 private:
  NormedWeight affine_;
  int64_t factor_;
};

class Conditioner {
 public:
  /// An unconditional model has none.
  static std::optional<Conditioner> of(const Scope& block, const Sizes& sizes, int64_t channels,
                                       Pooling pooling = {});

  /// What the mel adds over `pass.part`: [N, channels, ⌈length / pooling.factor⌉].
  Tensor operator()(Pass& pass) const;

 private:
  Conditioner(const Scope& block, const Sizes& sizes, int64_t channels, Pooling pooling);
  Tensor upsample_window(Pass& pass) const;

  std::vector<Upsampler> upsamplers_;
  NormedConv projection_;
  int64_t hop_;
  Pooling pooling_;
};

}  // namespace diffwave
