#include "metrics.h"

namespace vqgan {

Tensor psnr(const Tensor& a, const Tensor& b) {
  return -10 * square(a - b).mean({1, 2, 3}).clamp_min(1e-10).log10();
}

// bincount would wait for the device, to learn the greatest index.
Tensor count_codes(const Tensor& indices, int64_t size) {
  return graft::zeros(size).index_add_(0, indices.flatten(), graft::ones(indices.numel()));
}

Tensor perplexity(const Tensor& counts) {
  const Tensor shares = counts / counts.sum();
  return exp(-xlogy(shares, shares).sum());
}

}  // namespace vqgan
