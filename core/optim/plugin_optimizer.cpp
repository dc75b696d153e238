// A plugin's update rule, with what the host's own do in their fused kernels around it.
#include <ATen/ops/_foreach_lerp.h>
#include <ATen/ops/_foreach_mul.h>

#include "optim/optimizer.h"
#include "plugin/instance.h"
#include "runtime/rollback.h"

namespace graft::core {
namespace {

class PluginOptimizer final : public Optimizer {
 public:
  PluginOptimizer(const Component& component, const Section& section) : plugin_(component, section) {
    plugin_.require("update", plugin_.table.update);
  }

  Defaults defaults() const override { return {plugin_.table.weight_decay, plugin_.table.clip_norm}; }

  void open(const std::vector<Variable>& parameters) const override {
    const c10::AutoGradMode no_gradients(false);
    Map by_name;
    for (const Variable& parameter : parameters) by_name.set(parameter.name, parameter.tensor);
    plugin_.call("open", plugin_.table.open, &by_name);
  }

  Map first_state(const Variable& parameter) const override {
    const c10::AutoGradMode no_gradients(false);
    Map declared;
    plugin_.call("state", plugin_.table.state, parameter.name.c_str(), lend(parameter.tensor), &declared);
    plugin_.check("state", [&] {
      for (const auto& [name, tensor] : to_tensors(declared)) {
        if (name.empty() || name.find('.') != std::string::npos)
          throw Error("'", name, "' cannot name a state: a name is not empty, and has no dot");
        if (!fits_a_checkpoint(tensor))
          throw Error("'", name, "' is ", summary(tensor), ", which a checkpoint cannot hold");
      }
    });
    Map state;
    for (const auto& [name, tensor] : to_tensors(declared)) {
      state.set(name,
                tensor.detach().to(parameter.tensor.device(), tensor.scalar_type(), /*non_blocking=*/false,
                                   /*copy=*/true, at::MemoryFormat::Contiguous));
    }
    return state;
  }

  void update(const UpdateGroup& group) const override {
    if (group.skip.defined()) {
      update_unless_skipped(group);
      return;
    }
    if (group.gradient_factor != 1) at::_foreach_mul_(group.gradients, group.gradient_factor);
    update_part(group, 0, group.weights.size());
    if (!group.averages.empty()) at::_foreach_lerp_(group.averages, group.weights, group.average_share);
  }

 private:
  void update_part(const UpdateGroup& group, size_t first, size_t end) const {
    std::vector<graft_tensor*> weights;
    std::vector<graft_tensor*> gradients;
    for (size_t i = first; i < end; ++i) {
      weights.push_back(lend(group.weights[i]));
      gradients.push_back(lend(group.gradients[i]));
    }
    const graft_update update{sizeof update,       dtype_code(group.forward_type),
                              group.rate,          group.weight_decay,
                              end - first,         &group.names[first],
                              weights.data(),      gradients.data(),
                              &group.states[first]};
    plugin_.call("update", plugin_.table.update, &update);
  }

  /// The device chooses between the old values and the new, a part at a time so that the copies stay small.
  void update_unless_skipped(const UpdateGroup& group) const {
    constexpr int64_t part_elements = 1 << 24;
    for (size_t end = 0; end < group.weights.size();) {
      const size_t first = end;
      std::vector<Tensor> written;
      for (int64_t elements = 0; end < group.weights.size() && elements < part_elements; ++end) {
        elements += written.emplace_back(group.weights[end]).numel();
        for (const auto& [name, value] : group.states[end]->entries) written.push_back(value.tensor());
      }
      Rollback before;
      before.begin(written);
      update_part(group, first, end);
      before.restore_if(group.skip);
    }
  }

  InstanceOf<graft_optimizer> plugin_;
};

}  // namespace

std::shared_ptr<const Optimizer> make_plugin_optimizer(const Component& component, const Section& section) {
  return std::make_shared<PluginOptimizer>(component, section);
}

}  // namespace graft::core
