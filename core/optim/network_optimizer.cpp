#include "optim/network_optimizer.h"

#include <ATen/ops/_foreach_add.h>
#include <ATen/ops/_foreach_lerp.h>
#include <ATen/ops/_foreach_mul.h>
#include <ATen/ops/_foreach_zero.h>
#include <c10/core/GradMode.h>

#include "base/error.h"

namespace graft::core {
namespace {

void update_on_device(const Optimizer& rule, UpdateGroup& group, const Tensor& gradient_factor,
                      const Tensor& share) {
  const std::vector<Tensor> averages = std::exchange(group.averages, {});
  if (gradient_factor.defined()) at::_foreach_mul_(group.gradients, gradient_factor.to(at::kFloat));
  rule.update(group);
  if (averages.empty()) return;
  // One launch can take a weight from the device only for each element, and the gradients' memory is free
  // now.
  at::_foreach_zero_(group.gradients);
  at::_foreach_add_(group.gradients, share.to(at::kFloat));
  at::_foreach_lerp_(averages, group.weights, group.gradients);
}

}  // namespace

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

void NetworkOptimizer::step(double rate, Ema* ema, const Tensor& gradient_factor, const Tensor& skip) {
  const c10::AutoGradMode no_gradients(false);
  const Ema::Move averaging = ema != nullptr ? ema->next_move(skip) : Ema::Move();
  for (const Batch& batch : batches_) {
    UpdateGroup group = gather(batch, averaging);
    if (group.weights.empty()) continue;
    group.rate = rate * batch.rate_scale;
    if (skip.defined()) {
      group.skip = skip;
      update_on_device(*settings_.rule, group, gradient_factor, averaging.share);
    } else {
      if (gradient_factor.defined()) group.gradient_factor = gradient_factor.item<double>();
      if (ema != nullptr) group.average_share = averaging.share.item<double>();
      settings_.rule->update(group);
    }
    // Fused kernels do not count as changes in place, and a stale graph would silently give wrong gradients.
    for (const Tensor& weight : group.weights) weight.unsafeGetTensorImpl()->bump_version();
  }
}

UpdateGroup NetworkOptimizer::gather(const Batch& batch, const Ema::Move& averaging) {
  UpdateGroup group{.weight_decay = batch.weight_decay};
  group.state.resize(state_specs_.size());
  for (const size_t index : batch.members) {
    const Tensor& weight = parameters_[index].tensor;
    if (!weight.grad().defined()) {
      if (!averaging.averages.empty())
        averaging.averages[index].lerp_(weight, averaging.share.to(at::kFloat));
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
  return group;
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
