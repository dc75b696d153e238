// Noise schedules: the one of training, and the ways back along it.
#pragma once

#include "common.h"

namespace diffwave {

/// x ← scale·(x − noise_weight·ε(x, step)) + sigma·z
struct ReverseStep {
  double step;  ///< The training step with this much noise, which need not be whole.
  double noise_weight;
  double scale;
  double sigma;
};

class Schedule {
 public:
  explicit Schedule(const graft::Options& options);

  int64_t steps() const { return std::ssize(betas_); }
  /// [steps, 2]: √ᾱ and √(1 − ᾱ), the weights of the audio and of the noise at each step.
  Tensor mixtures() const;

  /// All steps, from the noisiest.
  std::vector<ReverseStep> full_reverse() const { return reverse(betas_); }
  /// Whether a list of betas stays within the noise levels of training.
  bool covers(const std::vector<double>& betas) const;
  /// The betas that visit `count` evenly spaced training steps, the first and the last among them.
  std::vector<double> respaced(int64_t count) const;
  /// The steps of another list of betas, each aligned to the training step of the same noise level.
  std::vector<ReverseStep> reverse(const std::vector<double>& betas) const;

 private:
  double aligned_step(double level) const;

  std::vector<double> betas_;
  std::vector<double> levels_;  ///< √ᾱ, which falls.
};

}  // namespace diffwave
