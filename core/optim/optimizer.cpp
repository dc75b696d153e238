#include "optim/optimizer.h"

#include <ATen/ops/_foreach_lerp.h>
#include <ATen/ops/_foreach_mul.h>
#include <ATen/ops/_fused_sgd.h>
#include <c10/core/GradMode.h>

#include "base/error.h"
#include "ops/fused.h"

namespace graft::core {

using Kind = OptimizerSettings::Kind;

Optimizer::Optimizer(OptimizerSettings settings, const std::vector<Variable>& variables)
    : settings_(std::move(settings)) {
  std::set<std::string> groups_used;
  for (const Variable& variable : variables) {
    if (variable.is_buffer()) continue;
    Batch wanted{variable.rate_scale, settings_.weight_decay, {}};
    for (const ParameterGroup& group : settings_.groups) {
      if (!group.takes(variable.name, variable.tensor.dim())) continue;
      groups_used.insert(group.key);
      wanted.rate_scale *= group.rate_scale;
      wanted.weight_decay = group.weight_decay.value_or(wanted.weight_decay);
      if (group.frozen) variable.tensor.set_requires_grad(false);
    }
    if (!variable.tensor.requires_grad()) continue;
    auto batch = std::ranges::find_if(batches_, [&](const Batch& other) {
      return other.rate_scale == wanted.rate_scale && other.weight_decay == wanted.weight_decay;
    });
    if (batch == batches_.end()) batch = batches_.insert(batch, wanted);
    batch->members.push_back(parameters_.size());
    parameters_.push_back(variable);
  }
  by_parameter_.resize(parameters_.size());

  for (const ParameterGroup& group : settings_.groups) {
    if (groups_used.contains(group.key)) continue;
    throw InputError(group.key, " takes no parameter. A pattern must fit a whole name",
                     variables.empty() ? "" : str(", such as '", variables[0].name, "'"),
                     "; use * for the rest.");
  }
}

std::vector<std::string> Optimizer::roles() const {
  if (settings_.kind != Kind::sgd) return {"exp_avg", "exp_avg_sq", "step"};
  return settings_.momentum > 0 ? std::vector<std::string>{"momentum"} : std::vector<std::string>{};
}

const std::vector<Tensor>& Optimizer::state_of(size_t index) {
  std::vector<Tensor>& state = by_parameter_[index];
  if (!state.empty()) return state;
  const Variable& parameter = parameters_[index];
  for (const std::string& role : roles()) {
    state.push_back(
        parameter.tensor.new_zeros(role == "step" ? at::IntArrayRef() : parameter.tensor.sizes()));
    state_[parameter.full_name() + "." + role] = state.back();
  }
  return state;
}

void Optimizer::step(double rate, double gradient_factor, Ema* ema) {
  const c10::AutoGradMode no_gradients(false);
  const Ema::Move averaging = ema != nullptr ? ema->next_move() : Ema::Move();
  for (const Batch& batch : batches_) step(batch, rate * batch.rate_scale, gradient_factor, averaging);
}

void Optimizer::step(const Batch& batch, double rate, double gradient_factor, const Ema::Move& averaging) {
  std::vector<Tensor> weights;
  std::vector<Tensor> gradients;
  std::vector<Tensor> averages;
  std::array<std::vector<Tensor>, 3> state;
  for (const size_t index : batch.members) {
    const Tensor& weight = parameters_[index].tensor;
    if (!weight.grad().defined()) {
      if (!averaging.averages.empty()) averaging.averages[index].lerp_(weight, averaging.share);
      continue;
    }
    // The kernels walk memory in step, so other strides would update the wrong elements.
    if (!weight.is_contiguous())
      throw Error("the parameter ", parameters_[index].full_name(), " has been given other strides in place");
    weights.push_back(weight);
    gradients.push_back(weight.grad().contiguous());
    if (!averaging.averages.empty()) averages.push_back(averaging.averages[index]);
    for (size_t role = 0; const Tensor& tensor : state_of(index)) state.at(role++).push_back(tensor);
  }
  if (weights.empty()) return;

  const OptimizerSettings& s = settings_;
  if (s.kind == Kind::sgd) {
    if (gradient_factor != 1) at::_foreach_mul_(gradients, gradient_factor);
    at::_fused_sgd_(weights, gradients, state[0], batch.weight_decay, s.momentum, rate, /*dampening=*/0,
                    s.nesterov, /*maximize=*/false, /*is_first_step=*/false);
    if (!averages.empty()) at::_foreach_lerp_(averages, weights, averaging.share);
  } else {
    adam_step(weights, gradients, state[0], state[1], averages, state[2], rate, s.beta1, s.beta2, s.eps,
              batch.weight_decay, s.kind == Kind::adamw, gradient_factor, averaging.share);
  }
  // The kernels do not, and a graph from before the update would then give wrong gradients in silence.
  for (const Tensor& weight : weights) weight.unsafeGetTensorImpl()->bump_version();
}

void Optimizer::restore(Arrays& saved) {
  const std::vector<std::string> names = roles();
  for (size_t index = 0; index < parameters_.size(); ++index) {
    for (size_t role = 0; role < names.size(); ++role) {
      const auto entry = saved.extract(parameters_[index].full_name() + "." + names[role]);
      if (entry) assign(state_of(index)[role], entry.mapped(), entry.key());
    }
  }
}

}  // namespace graft::core
