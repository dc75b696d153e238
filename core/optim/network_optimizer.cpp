#include "optim/network_optimizer.h"

#include <ATen/ops/_foreach_add.h>
#include <ATen/ops/_foreach_lerp.h>
#include <ATen/ops/_foreach_mul.h>
#include <ATen/ops/_foreach_zero.h>
#include <c10/core/GradMode.h>

#include <numeric>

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

/// The largest parameter first, each to the rank that has the fewest elements so far.
std::vector<int> balanced_owners(const std::vector<Variable>& parameters, int ranks) {
  std::vector<size_t> order(parameters.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(),
                           [&](size_t index) { return parameters[index].tensor.numel(); });
  std::vector<int> owners(parameters.size());
  std::vector<int64_t> loads(static_cast<size_t>(ranks));
  for (const size_t index : order) {
    const auto least = std::ranges::min_element(loads);
    *least += parameters[index].tensor.numel();
    owners[index] = static_cast<int>(least - loads.begin());
  }
  return owners;
}

}  // namespace

NetworkOptimizer::NetworkOptimizer(OptimizerSettings settings, const std::vector<Variable>& variables,
                                   OptimizerShard shard)
    : settings_(std::move(settings)), shard_(shard) {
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
  states_.resize(parameters_.size());
  owners_ = balanced_owners(parameters_, shard.count);

  for (const ParameterGroup& group : settings_.groups) {
    if (groups_used.contains(group.key)) continue;
    throw InputError(group.key, " takes no parameter. A pattern must fit a whole name",
                     variables.empty() ? "" : str(", such as '", variables[0].name, "'"),
                     "; use * for the rest.");
  }
  settings_.rule->open(parameters_);
}

const Map& NetworkOptimizer::state_of(size_t index) {
  if (!states_[index])
    states_[index] = std::make_unique<Map>(settings_.rule->first_state(parameters_[index]));
  return *states_[index];
}

NamedTensors NetworkOptimizer::state() const {
  NamedTensors named;
  for (size_t index = 0; index < states_.size(); ++index) {
    if (!states_[index]) continue;
    for (const auto& [name, value] : states_[index]->entries)
      named[str(parameters_[index].full_name(), '.', name)] = value.tensor();
  }
  return named;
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
  UpdateGroup group{.weight_decay = batch.weight_decay, .forward_type = settings_.forward_type};
  for (const size_t index : batch.members) {
    if (owners_[index] != shard_.rank) continue;
    const Tensor& weight = parameters_[index].tensor;
    if (!weight.grad().defined()) {
      if (!averaging.averages.empty())
        averaging.averages[index].lerp_(weight, averaging.share.to(at::kFloat));
      continue;
    }
    // The kernels walk memory in step, so other strides would update the wrong elements.
    if (!weight.is_contiguous())
      throw Error("the parameter ", parameters_[index].full_name(), " has been given other strides in place");
    group.names.push_back(parameters_[index].name.c_str());
    group.weights.push_back(weight);
    group.gradients.push_back(weight.grad().contiguous());
    if (!averaging.averages.empty()) group.averages.push_back(averaging.averages[index]);
    group.states.push_back(&state_of(index));
  }
  return group;
}

void NetworkOptimizer::restore(Arrays& saved) {
  for (size_t index = 0; index < parameters_.size(); ++index) {
    Map state = settings_.rule->first_state(parameters_[index]);
    const bool is_own = owners_[index] == shard_.rank;
    bool was_saved = false;
    for (const auto& [name, value] : state.entries) {
      const auto entry = saved.extract(str(parameters_[index].full_name(), '.', name));
      if (entry && is_own) assign(value.tensor(), entry.mapped(), entry.key());
      was_saved = was_saved || entry;
    }
    if (was_saved && is_own) states_[index] = std::make_unique<Map>(std::move(state));
  }
}

}  // namespace graft::core
