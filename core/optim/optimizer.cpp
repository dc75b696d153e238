#include "optim/optimizer.h"

#include <ATen/ops/_foreach_lerp.h>
#include <ATen/ops/_foreach_mul.h>
#include <ATen/ops/_fused_sgd.h>

#include "ops/fused.h"
#include "plugin/kinds.h"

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

  Defaults defaults() const override { return {.weight_decay = decoupled_decay_ ? 0.01 : 0}; }

  Map first_state(const Variable& parameter) const override {
    const Tensor& weight = parameter.tensor;
    return to_map(NamedTensors{{"exp_avg", weight.new_zeros(weight.sizes())},
                               {"exp_avg_sq", weight.new_zeros(weight.sizes())},
                               {"step", weight.new_zeros({})}});
  }

  void update(const UpdateGroup& group) const override {
    const std::vector<Tensor> first = group.state("exp_avg");
    const std::vector<Tensor> second = group.state("exp_avg_sq");
    const std::vector<Tensor> counts = group.state("step");
    if (group.skip.defined()) {
      fused_adam(group.weights, group.gradients, first, second, counts,
                 {group.rate, betas_[0], betas_[1], eps_, group.weight_decay, decoupled_decay_}, group.skip);
      return;
    }
    adam_step(group.weights, group.gradients, first, second, group.averages, counts, group.rate, betas_[0],
              betas_[1], eps_, group.weight_decay, decoupled_decay_, group.gradient_factor,
              group.average_share);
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

  Map first_state(const Variable& parameter) const override {
    Map state;
    if (momentum_ != 0) state.set("momentum", parameter.tensor.new_zeros(parameter.tensor.sizes()));
    return state;
  }

  void update(const UpdateGroup& group) const override {
    if (group.gradient_factor != 1) at::_foreach_mul_(group.gradients, group.gradient_factor);
    at::_fused_sgd_(group.weights, group.gradients,
                    momentum_ == 0 ? std::vector<Tensor>() : group.state("momentum"), group.weight_decay,
                    momentum_, group.rate, /*dampening=*/0, nesterov_, /*maximize=*/false,
                    /*is_first_step=*/false, /*grad_scale=*/{},
                    group.skip.defined() ? std::optional(group.skip) : std::nullopt);
    if (!group.averages.empty()) at::_foreach_lerp_(group.averages, group.weights, group.average_share);
  }

 private:
  double momentum_;
  bool nesterov_;
};

bool is_adam(const std::string& name) { return name == "adam" || name == "adamw"; }

}  // namespace

std::vector<Tensor> UpdateGroup::state(std::string_view name) const {
  std::vector<Tensor> tensors;
  tensors.reserve(states.size());
  for (const Map* own : states) tensors.push_back(own->tensor(name));
  return tensors;
}

std::vector<std::string> built_in_optimizers() { return {"adam", "adamw", "sgd"}; }

std::shared_ptr<const Optimizer> make_optimizer(const Section& section, const ComponentFinder& find) {
  const std::string use = section.text("use", "adam", "The optimizer: adam, adamw, sgd, or a plugin's.");
  if (is_adam(use)) return std::make_shared<Adam>(section.own(), /*decoupled_decay=*/use == "adamw");
  if (use == "sgd") return std::make_shared<Sgd>(section.own());
  return make_plugin_optimizer(load_unless_own(section, "use", use, built_in_optimizers(),
                                               [&] { return find("optimizer", section.key(), use); }),
                               section);
}

bool have_same_state(const std::string& one, const std::string& other) {
  return without_version(one) == without_version(other) || (is_adam(one) && is_adam(other));
}

}  // namespace graft::core
