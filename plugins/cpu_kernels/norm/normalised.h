// What BatchNorm and GroupNorm have in common, in any layout.
#pragma once

#include "elements/activations.h"
#include "operands.h"

namespace cpu_kernels {

/// activation(norm(input) · weight + bias + residual)
struct NormCall {
  /// Whether a kernel could take it, if it takes the layout.
  bool is_valid() const {
    return input.usable() && input.rank() >= 2 && (groups == 0 || channels() % groups == 0) &&
           weight.is_optional_vector(channels()) && bias.is_optional_vector(channels()) &&
           residual.is_optional(input.shape);
  }
  Index channels() const { return input.shape[1]; }
  float gain(Index channel) const { return weight.present() ? weight.data[channel] : 1; }
  float shift(Index channel) const { return bias.present() ? bias.data[channel] : 0; }

  Operand input;
  Operand weight;
  Operand bias;
  Operand residual;
  Index groups = 0;  ///< With none, each channel is normalised over all samples.
  Activation activation;
};

/// BatchNorm's, which may be absent.
struct RunningStatistics {
  bool fit(Index channels) const {
    return mean.is_optional_vector(channels) && variance.is_optional_vector(channels) &&
           mean.present() == variance.present();
  }
  /// With the moments of `count` numbers.
  void update(Index channel, double its_mean, double its_variance, double count) const {
    if (!mean.present()) return;
    const auto blend = [&](float& running, double value) {
      running = static_cast<float>((momentum * value) + ((1 - momentum) * running));
    };
    blend(mean.data[channel], its_mean);
    blend(variance.data[channel], its_variance * count / (count - 1));
  }

  Operand mean;
  Operand variance;
  double momentum = 0;
};

}  // namespace cpu_kernels
