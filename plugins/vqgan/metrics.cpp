#include "metrics.h"

namespace vqgan {

Tensor psnr(const Tensor& a, const Tensor& b) {
  return -10 * square(a - b).mean({1, 2, 3}).clamp_min(1e-10).log10();
}

Tensor ssim(const Tensor& a, const Tensor& b) {
  constexpr double samples = ssim_window * ssim_window;
  constexpr double unbiased = samples / (samples - 1);
  constexpr double c1 = 0.01 * 0.01;
  constexpr double c2 = 0.03 * 0.03;
  const auto local_mean = [](const Tensor& x) { return avg_pool2d(x, ssim_window, 1); };
  const Tensor mean_a = local_mean(a);
  const Tensor mean_b = local_mean(b);
  const Tensor product = mean_a * mean_b;
  const Tensor squares = square(mean_a) + square(mean_b);
  const Tensor covariance = (local_mean(a * b) - product) * unbiased;
  const Tensor variances = (local_mean(square(a) + square(b)) - squares) * unbiased;
  return ((2 * product + c1) * (2 * covariance + c2) / ((squares + c1) * (variances + c2))).mean({1, 2, 3});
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
