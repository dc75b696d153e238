#include "distributed/sum.h"

#include <torch/csrc/autograd/custom_function.h>

#include "runtime/pass.h"

namespace graft::core {
namespace {

struct SumNode : torch::autograd::Function<SumNode> {
  struct Ranks : torch::CustomClassHolder {
    explicit Ranks(const Group* its_group) : group(its_group) {}
    const Group* group;
  };

  static Tensor forward(torch::autograd::AutogradContext* context, const Tensor& tensor, const Group* group) {
    context->saved_data["ranks"] = c10::IValue::make_capsule(c10::make_intrusive<Ranks>(group));
    Tensor sum = tensor.clone(at::MemoryFormat::Contiguous);
    on_host_unless_trial(
        [group, values = sum.variable_data()] { group->all_reduce(values, GRAFT_REDUCE_SUM); });
    return sum;
  }

  static std::vector<Tensor> backward(torch::autograd::AutogradContext* context,
                                      const std::vector<Tensor>& gradients) {
    const auto ranks = c10::static_intrusive_pointer_cast<Ranks>(context->saved_data["ranks"].toCapsule());
    return {apply(gradients[0], ranks->group), Tensor()};
  }
};

}  // namespace

Tensor differentiable_sum(const Group& group, const Tensor& tensor) { return SumNode::apply(tensor, &group); }

}  // namespace graft::core
