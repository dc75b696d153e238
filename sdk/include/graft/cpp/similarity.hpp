// How alike two pictures are.
#pragma once

#include <graft/cpp/tensor.hpp>

namespace graft {

/// The window of scikit-image's `structural_similarity`.
inline constexpr int64_t usual_ssim_window = 7;

/// Each pair's mean structural similarity (Wang, Bovik, Sheikh and Simoncelli, 2004), as scikit-image has it:
/// over uniform windows that lie inside the picture, with sample covariances.
/// Pixels [N, C, H, W] in [0, 1] -> [N].
inline Tensor structural_similarity(const Tensor& a, const Tensor& b, int64_t window = usual_ssim_window) {
  const auto samples = static_cast<double>(window * window);
  const double unbiased = samples / (samples - 1);
  constexpr double c1 = 0.01 * 0.01;
  constexpr double c2 = 0.03 * 0.03;
  const auto local_mean = [&](const Tensor& x) { return avg_pool2d(x, window, 1); };
  const Tensor mean_a = local_mean(a);
  const Tensor mean_b = local_mean(b);
  const Tensor product = mean_a * mean_b;
  const Tensor squares = square(mean_a) + square(mean_b);
  const Tensor covariance = (local_mean(a * b) - product) * unbiased;
  const Tensor variances = (local_mean(square(a) + square(b)) - squares) * unbiased;
  return ((2 * product + c1) * (2 * covariance + c2) / ((squares + c1) * (variances + c2))).mean({1, 2, 3});
}

}  // namespace graft
