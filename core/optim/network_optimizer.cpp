#include "optim/network_optimizer.h"

#include <c10/core/GradMode.h>

#include "base/error.h"

namespace graft::core {

NetworkOptimizer::NetworkOptimizer(OptimizerSettings settings, const std::vector<Variable>& variables)
    : settings_(std::move(settings)), state_specs_(settings_.rule->state()) {
  std::set<std::string> groups_used;
  for (const Variable& variable : variables) {
    if (variable.is_buffer()) continue;
    Batch wanted{variable.rate_scale, settings_.weight_decay, {}};
    for (const ParameterGroup& group : settings_.groups) {
      const auto takes = [&](const std::string& name) { return group.takes(name, variable.tensor.dim()); };
      if (!takes(variable.name) && std::ranges::none_of(variable.tied_names, takes)) continue;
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

const std::vector<Tensor>& NetworkOptimizer::state_of(size_t index) {
  std::vector<Tensor>& state = by_parameter_[index];
  if (!state.empty()) return state;
  const Variable& parameter = parameters_[index];
  for (const StateSpec& spec : state_specs_) {
    state.push_back(
        parameter.tensor.new_zeros(spec.is_scalar ? at::IntArrayRef() : parameter.tensor.sizes()));
    state_[parameter.full_name() + "." + spec.name] = state.back();
  }
  return state;
}

void NetworkOptimizer::step(double rate, double gradient_factor, Ema* ema) {
  const c10::AutoGradMode no_gradients(false);
  const Ema::Move averaging = ema != nullptr ? ema->next_move() : Ema::Move();
  for (const Batch& batch : batches_) step(batch, rate * batch.rate_scale, gradient_factor, averaging);
}

void NetworkOptimizer::step(const Batch& batch, double rate, double gradient_factor,
                            const Ema::Move& averaging) {
  UpdateGroup group{.rate = rate,
                    .weight_decay = batch.weight_decay,
                    .gradient_factor = gradient_factor,
                    .average_share = averaging.share};
  group.state.resize(state_specs_.size());
  for (const size_t index : batch.members) {
    const Tensor& weight = parameters_[index].tensor;
    if (!weight.grad().defined()) {
      if (!averaging.averages.empty()) averaging.averages[index].lerp_(weight, averaging.share);
      continue;
    }
    // The kernels walk memory in step, so other strides would update the wrong elements.
    if (!weight.is_contiguous())
      throw Error("the parameter ", parameters_[index].full_name(), " has been given other strides in place");
    group.weights.push_back(weight);
    group.gradients.push_back(weight.grad().contiguous());
    if (!averaging.averages.empty()) group.averages.push_back(averaging.averages[index]);
    for (size_t spec = 0; const Tensor& tensor : state_of(index)) group.state[spec++].push_back(tensor);
  }
  if (group.weights.empty()) return;

  settings_.rule->update(group);
  // Fused kernels do not count as changes in place, and a stale graph would silently give wrong gradients.
  for (const Tensor& weight : group.weights) weight.unsafeGetTensorImpl()->bump_version();
}

void NetworkOptimizer::restore(Arrays& saved) {
  for (size_t index = 0; index < parameters_.size(); ++index) {
    for (size_t spec = 0; spec < state_specs_.size(); ++spec) {
      const auto entry = saved.extract(parameters_[index].full_name() + "." + state_specs_[spec].name);
      if (entry) assign(state_of(index)[spec], entry.mapped(), entry.key());
    }
  }
}

}  // namespace graft::core
