#include "optim/optimizer.h"

#include <ATen/ops/_foreach_lerp.h>
#include <ATen/ops/_foreach_mul.h>
#include <ATen/ops/_fused_sgd.h>

#include "ops/fused.h"

namespace graft::core {
namespace {

class Adam final : public Optimizer {
 public:
  Adam(const Section& section, bool decoupled_decay)
      : betas_(section.reals("betas", {0.9, 0.999}, Range::fraction(), "The decays of the two moments.")),
        eps_(section.real("eps", 1e-8, {1e-30, 1e30}, "Added to the root of the second moment.")),
        decoupled_decay_(decoupled_decay) {
    if (betas_.size() != 2) section.fail("betas", "must be two numbers, like [0.9, 0.999].");
  }

  std::vector<StateSpec> state() const override { return {{"exp_avg"}, {"exp_avg_sq"}, {"step", true}}; }

  void update(const UpdateGroup& group) const override {
    if (group.skip.defined()) {
      fused_adam(group.weights, group.gradients, group.state[0], group.state[1], group.state[2],
                 {group.rate, betas_[0], betas_[1], eps_, group.weight_decay, decoupled_decay_}, group.skip);
      return;
    }
    adam_step(group.weights, group.gradients, group.state[0], group.state[1], group.averages, group.state[2],
              group.rate, betas_[0], betas_[1], eps_, group.weight_decay, decoupled_decay_,
              group.gradient_factor, group.average_share);
  }

 private:
  std::vector<double> betas_;
  double eps_;
  bool decoupled_decay_;
};

class Sgd final : public Optimizer {
 public:
  explicit Sgd(const Section& section)
      : momentum_(section.real("momentum", 0.9, Range::fraction(), "v = momentum * v + gradient.")),
        nesterov_(section.flag("nesterov", false, "Use Nesterov's momentum.")) {}

  std::vector<StateSpec> state() const override {
    if (momentum_ == 0) return {};
    return {{"momentum"}};
  }

  void update(const UpdateGroup& group) const override {
    if (group.gradient_factor != 1) at::_foreach_mul_(group.gradients, group.gradient_factor);
    at::_fused_sgd_(group.weights, group.gradients, group.state.empty() ? at::TensorList() : group.state[0],
                    group.weight_decay, momentum_, group.rate, /*dampening=*/0, nesterov_, /*maximize=*/false,
                    /*is_first_step=*/false, /*grad_scale=*/{},
                    group.skip.defined() ? std::optional(group.skip) : std::nullopt);
    if (!group.averages.empty()) at::_foreach_lerp_(group.averages, group.weights, group.average_share);
  }

 private:
  double momentum_;
  bool nesterov_;
};

template <class Rule, auto... arguments>
std::shared_ptr<const Optimizer> make(const Section& section) {
  return std::make_shared<Rule>(section, arguments...);
}

}  // namespace

const OptimizerKind& read_optimizer_kind(const Section& section) {
  static const std::vector<OptimizerKind> kinds{
      {"adam", 0, make<Adam, false>}, {"adamw", 0.01, make<Adam, true>}, {"sgd", 0, make<Sgd>}};
  std::vector<std::string> names(kinds.size());
  std::ranges::transform(kinds, names.begin(), &OptimizerKind::name);
  return *std::ranges::find(kinds, section.choice("use", names, "The optimizer."), &OptimizerKind::name);
}

}  // namespace graft::core
