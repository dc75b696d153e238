// What `graft sample` and a run's samples show.
#pragma once

#include <graft/cpp/image.hpp>

#include "tokenizer.h"

namespace vqgan {

class Sampler {
 public:
  explicit Sampler(const Options& options);

  /// Reconstructs the data's images or the user's, or decodes the user's tokens.
  void operator()(const Context& context, const Tokenizer& tokenizer, const graft::PixelScale& scale) const;

 private:
  bool tokens_only_;
};

}  // namespace vqgan
