// Lion (Chen et al., arXiv:2302.06675).
#include "moments.h"

namespace optimizers {
namespace {

class Lion {
 public:
  explicit Lion(const graft::Options& options)
      : betas_(read_betas(options, "betas", {0.9, 0.99},
                          "The momentum's share in the update, and its own decay.")) {}

  static void state(const std::string& /*name*/, const Tensor& parameter, const graft::Map& state) {
    state.set("exp_avg", zeros_like(parameter));
  }

  void update(const Update& update) const {
    for (const auto& [name, value, gradient, state] : update.parameters) {
      const Tensor momentum = state["exp_avg"];
      const Tensor direction = sign(lerp(gradient, momentum, betas_[0]));
      value.mul_(1 - (update.rate * update.weight_decay)).sub_(direction, update.rate);
      momentum.lerp_(gradient, 1 - betas_[1]);
    }
  }

 private:
  std::vector<double> betas_;
};

}  // namespace

GRAFT_OPTIMIZER(lion, Lion, "Steps by the sign of a momentum, with decoupled weight decay.");

}  // namespace optimizers
