// How good the reconstructions are, and how well the codes are used. Images are float32 [N, C, H, W]
// in [0, 1].
#pragma once

#include "common.h"

namespace vqgan {

/// Each image's peak signal-to-noise ratio, in dB and at most 100.
Tensor psnr(const Tensor& a, const Tensor& b);

/// The side of ssim()'s window, and so of the smallest image that it takes.
constexpr int64_t ssim_window = 7;

/// Each image's structural similarity (Wang et al., 2004), with a uniform window and sample covariances.
Tensor ssim(const Tensor& a, const Tensor& b);

/// How often each of `size` codes occurs, as float32.
Tensor count_codes(const Tensor& indices, int64_t size);

/// e to the entropy of those counts: the number of equally used codes that would say as much.
Tensor perplexity(const Tensor& counts);

}  // namespace vqgan
