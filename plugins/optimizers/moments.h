// What several optimizers share.
#pragma once

#include <graft/graft.hpp>

namespace optimizers {

using graft::Range;
using graft::Tensor;
using graft::Update;

inline std::vector<double> read_betas(const graft::Options& options, const char* name, graft::Floats fallback,
                                      const char* help) {
  std::vector<double> betas = options.reals(name, fallback, Range::fraction(), help);
  if (betas.size() != 2) throw graft::InputError(name, " must be two numbers, like [0.9, 0.99].");
  return betas;
}

/// Adam's two moments, under PyTorch's names.
struct AdamMoments {
  static void declare(const Tensor& parameter, const graft::Map& state) {
    state.set("exp_avg", zeros_like(parameter));
    state.set("exp_avg_sq", zeros_like(parameter));
    state.set("step", graft::zeros({}));
  }

  /// Takes the gradient in, and returns m / (√v + ε) with both corrected for their bias.
  Tensor direction(const Update::Parameter& parameter) const {
    const Tensor& gradient = parameter.gradient;
    const Tensor first = parameter.state["exp_avg"].lerp_(gradient, 1 - betas[0]);
    const Tensor second =
        parameter.state["exp_avg_sq"].mul_(betas[1]).addcmul_(gradient, gradient, 1 - betas[1]);
    // In float32, 1 − 0.999 would have only four digits.
    const Tensor count = parameter.state["step"].add_(1).to(graft::DType::f64);
    const auto corrected = [&](const Tensor& moment, double beta) {
      return moment / (1 - graft::pow(beta, count)).to(graft::DType::f32);
    };
    return corrected(first, betas[0]).div_(sqrt(corrected(second, betas[1])).add_(eps));
  }

  std::vector<double> betas;
  double eps;
};

}  // namespace optimizers
