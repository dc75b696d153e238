#include <graft/torch.hpp>

namespace {

// Ordinary LibTorch code. `weights` may be undefined.
torch::Tensor cauchy_loss(const torch::Tensor& prediction, const torch::Tensor& target,
                          const torch::Tensor& weights, double scale) {
  const torch::Tensor errors = ((prediction.to(torch::kFloat) - target) / scale).square().log1p();
  return weights.defined() ? (errors * weights).sum() / weights.expand_as(errors).sum().clamp_min(1e-12)
                           : errors.mean();
}

// What makes it a plugin.
struct Cauchy {
  static constexpr std::array kinds{GRAFT_SLOT_PAIR};
  double scale;

  explicit Cauchy(const graft::Options& options)
      : scale(options.real("scale", 1, graft::Range::positive(),
                           "Errors well above this count less and less.")) {}

  graft::Tensor loss(const graft::Context& /*context*/, const graft::Slot& slot) const {
    return graft::from_torch(cauchy_loss(to_torch(slot["prediction"]), to_torch(slot["target"]),
                                         to_torch(slot.find("weights")), scale));
  }
};

}  // namespace

GRAFT_LOSS(my_plugin, Cauchy, "The mean of log(1 + (error / scale)^2).");
