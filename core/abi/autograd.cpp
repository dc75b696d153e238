// A plugin's own gradients, its custom autograd functions, and its switches for grad mode and autocast.
#include <torch/csrc/autograd/autograd.h>
#include <torch/csrc/autograd/custom_function.h>

#include "abi/boundary.h"
#include "abi/host_table.h"
#include "abi/map.h"
#include "runtime/modes.h"

namespace graft::core {
namespace {

using Tensors = std::vector<Tensor>;

Tensors gradients_of(const Tensor& output, const Tensors& inputs, bool create_graph) {
  if (!output.requires_grad())
    throw Error("grad: the output has no history; gradients were off, or it was detached");
  for (const Tensor& input : inputs) {
    if (!input.defined() || !input.requires_grad())
      throw Error("grad: the input ", summary(input), " does not require gradients");
  }
  const Precision& precision = current_precision();
  const AutocastScope off(false);
  // The scale is applied in float32, where it cannot overflow by itself.
  const Tensor root = [&] {
    const c10::AutoGradMode on(true);
    return precision.loss_scale.defined() ? output.sum(at::kFloat).mul(precision.loss_scale) : output.sum();
  }();
  Tensors gradients =
      torch::autograd::grad({root}, inputs, {}, /*retain_graph=*/true, create_graph, /*allow_unused=*/true);
  for (Tensor& gradient : gradients) {
    if (!gradient.defined()) continue;
    if (precision.gradient_checks != nullptr)
      precision.gradient_checks->push_back(gradient.detach().abs().sum(at::kFloat));
    if (precision.loss_scale.defined())
      gradient = gradient.to(c10::promoteTypes(gradient.scalar_type(), at::kFloat)).div(precision.loss_scale);
  }
  return gradients;
}

/// Keeps the plugin's function alive for as long as the graph has the node.
struct BackwardHolder : torch::CustomClassHolder {
  std::shared_ptr<graft_function> function;
  size_t input_count = 0;
};

struct Attachment {
  Tensors outputs;
  c10::intrusive_ptr<BackwardHolder> holder;
};

struct PluginFunction : torch::autograd::Function<PluginFunction> {
  static Tensors forward(torch::autograd::AutogradContext* context, at::TensorList inputs,
                         const Attachment* attachment) {
    Tensors saved = inputs.vec();
    saved.insert(saved.end(), attachment->outputs.begin(), attachment->outputs.end());
    context->save_for_backward(saved);
    context->saved_data["holder"] = c10::IValue::make_capsule(attachment->holder);
    return attachment->outputs;
  }

  static Tensors backward(torch::autograd::AutogradContext* context, const Tensors& output_gradients) {
    const auto holder =
        c10::static_intrusive_pointer_cast<BackwardHolder>(context->saved_data["holder"].toCapsule());
    const Tensors saved = context->get_saved_variables();
    const auto first_output = saved.begin() + static_cast<ptrdiff_t>(holder->input_count);
    Map inputs;
    inputs.set("gradients", Value(output_gradients));
    inputs.set("inputs", Value(Tensors(saved.begin(), first_output)));
    inputs.set("outputs", Value(Tensors(first_output, saved.end())));

    const Map outputs = invoke(*holder->function, inputs);
    const Value* list = outputs.find("gradients");
    if (list == nullptr || list->kind() != GRAFT_VALUE_TENSORS || list->view().count != holder->input_count) {
      throw Error("a backward function must set 'gradients' to a list of ", holder->input_count, " tensors");
    }
    Tensors gradients = borrow(list->view().as.tensors, holder->input_count);
    gradients.emplace_back();  // For the attachment.
    return gradients;
  }
};

Tensors attach(const Tensors& inputs, Tensors outputs, graft_function* backward) {
  const auto undefined = [](const Tensor& tensor) { return !tensor.defined(); };
  if (inputs.empty() || std::ranges::any_of(inputs, undefined) || std::ranges::any_of(outputs, undefined)) {
    throw Error("attach_backward needs inputs, and no tensor may be NULL");
  }
  for (Tensor& output : outputs) output = output.detach();  // The caller's handles stay as they are.
  const Attachment attachment{std::move(outputs), c10::make_intrusive<BackwardHolder>()};
  attachment.holder->function = retain(backward);
  attachment.holder->input_count = inputs.size();
  return PluginFunction::apply(at::TensorList(inputs), &attachment);
}

}  // namespace

void add_autograd(graft_host& host) {
  host.grad = [](graft_tensor* output, graft_tensor* const* inputs, size_t count, uint32_t flags,
                 graft_tensor** gradients) {
    return guarded([&] {
      std::ranges::transform(gradients_of(borrow(output, "the output"), borrow(inputs, count),
                                          (flags & GRAFT_GRAD_CREATE_GRAPH) != 0),
                             gradients, give);
    });
  };
  host.attach_backward = [](graft_tensor* const* inputs, size_t input_count, graft_tensor* const* outputs,
                            size_t output_count, graft_function* backward, graft_tensor** results) {
    return guarded([&] {
      std::ranges::transform(attach(borrow(inputs, input_count), borrow(outputs, output_count), backward),
                             results, give);
    });
  };
}

void add_modes(graft_host& host) {
  host.set_autocast = [](uint32_t enabled) -> uint32_t { return set_autocast(enabled != 0) ? 1 : 0; };
  host.set_autocast_dtype = [](uint32_t dtype) -> uint32_t {
    const bool is_half = dtype == GRAFT_DTYPE_BF16 || dtype == GRAFT_DTYPE_F16;
    const at::ScalarType before = set_autocast_type(is_half ? scalar_type(dtype) : at::kFloat);
    return before == at::kFloat ? 0 : dtype_code(before);
  };
  host.set_grad_mode = [](uint32_t enabled) -> uint32_t {
    const bool before = c10::GradMode::is_enabled();
    c10::GradMode::set_enabled(enabled != 0);
    return before ? 1 : 0;
  };
}

}  // namespace graft::core
