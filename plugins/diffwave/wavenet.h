// DiffWave's own backbone: gated, dilated convolutions that look both ways.
#pragma once

#include "backbone.h"

namespace diffwave {

struct WaveNetOptions {
  explicit WaveNetOptions(const graft::Options& options);

  int64_t residual_channels;
  int64_t skip_channels;
  int64_t blocks;
  int64_t dilation_cycle;
  bool step_embed_in_residual;
};

std::unique_ptr<Backbone> make_wavenet(const Scope& root, const Sizes& sizes, const WaveNetOptions& options);

}  // namespace diffwave
