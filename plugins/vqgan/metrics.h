// How good the reconstructions are, and how well the codes are used. Images are float32 [N, C, H, W]
// in [0, 1].
#pragma once

#include "common.h"

namespace vqgan {

/// Each image's peak signal-to-noise ratio, in dB and at most 100.
Tensor psnr(const Tensor& a, const Tensor& b);

/// How often each of `size` codes occurs, as float32.
Tensor count_codes(const Tensor& indices, int64_t size);

/// e to the entropy of those counts: the number of equally used codes that would say as much.
Tensor perplexity(const Tensor& counts);

}  // namespace vqgan
