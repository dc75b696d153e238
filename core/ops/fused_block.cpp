// graft::transformer_block, which docs/abi.md describes. If a kernel plugin takes its forward pass, the
// whole block is one node of the autograd graph.
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/dropout.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/layer_norm.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/scaled_dot_product_attention.h>
#include <torch/csrc/autograd/autograd_not_implemented_fallback.h>
#include <torch/csrc/autograd/custom_function.h>
#include <torch/library.h>

#include "base/error.h"
#include "ops/fused.h"
#include "ops/kernels.h"
#include "runtime/modes.h"

namespace graft::core {
namespace {

constexpr size_t block_weights = 12;

Tensor block_by_aten(const Tensor& x, at::TensorList weights, int64_t heads, double eps, bool causal,
                     const Tensor& gates, double dropout) {
  enum Layer : uint8_t { norm1 = 0, qkv = 2, proj = 4, norm2 = 6, fc1 = 8, fc2 = 10 };
  const auto norm = [&](Layer layer, const Tensor& in) {
    return at::layer_norm(in, x.size(2), weights[layer], weights[layer + 1], eps);
  };
  const auto linear = [&](Layer layer, const Tensor& in) {
    return at::linear(in, weights[layer], weights[layer + 1]);
  };
  const auto drop = [&](const Tensor& in) { return at::dropout(in, dropout, /*train=*/true); };
  const auto join = [&](const Tensor& trunk, const Tensor& branch, int64_t index) {
    return gates.defined() ? trunk.addcmul(drop(branch), gates.select(1, index).view({-1, 1, 1}))
                           : trunk.add(drop(branch));
  };

  // Split before transposing, so that backward stacks the gradients straight into qkv's layout.
  std::vector<Tensor> parts = linear(qkv, norm(norm1, x)).unflatten(2, {3, heads, -1}).unbind(2);
  for (Tensor& part : parts) part = part.transpose(1, 2);
  const Tensor mixed = at::scaled_dot_product_attention(parts[0], parts[1], parts[2], {}, 0, causal);
  const Tensor attended = join(x, linear(proj, mixed.transpose(1, 2).flatten(2)), 0);
  return join(attended, linear(fc2, drop(at::gelu(linear(fc1, norm(norm2, attended))))), 1);
}

/// Attaches the backward operator to a result of the forward one.
struct FusedBlock : torch::autograd::Function<FusedBlock> {
  struct Pass {
    std::vector<c10::IValue> options;  ///< heads, eps, causal and gates
    Tensor y;
    Tensor kept;
  };

  /// The inputs are x and the weights.
  static Tensor forward(torch::autograd::AutogradContext* context, at::TensorList inputs, const Pass* pass) {
    std::vector<Tensor> saved = inputs.vec();
    saved.push_back(pass->kept);
    context->save_for_backward(saved);
    context->saved_data["options"] = c10::ivalue::Tuple::create(pass->options);
    return pass->y;
  }

  static std::vector<Tensor> backward(torch::autograd::AutogradContext* context,
                                      const std::vector<Tensor>& of_y) {
    static const auto op =
        c10::Dispatcher::singleton().findSchemaOrThrow("graft::_transformer_block_backward", "");
    const std::vector<Tensor> saved = context->get_saved_variables();
    bool of_weights = false;
    for (size_t i = 1; i <= block_weights; ++i) of_weights = of_weights || context->needs_input_grad(i);

    torch::jit::Stack stack{saved.front(), at::TensorList(saved).slice(1, block_weights)};
    for (const c10::IValue& option : context->saved_data["options"].toTupleRef().elements())
      stack.push_back(option);
    torch::jit::push(stack, saved.back(), of_y[0], of_weights);
    op.callBoxed(stack);
    std::vector<Tensor> gradients(stack.size() + 1);  // The last is for the pass.
    for (size_t i = 0; i < stack.size(); ++i) gradients[i] = std::move(stack[i]).toTensor();
    return gradients;
  }
};

Tensor transformer_block(const Tensor& input, at::TensorList weights, int64_t heads, double eps, bool causal,
                         const std::optional<Tensor>& given_gates, double dropout) {
  const Tensor x = input.contiguous();
  if (x.dim() != 3) throw Error("x must be [batch, tokens, width]");
  if (weights.size() != block_weights)
    throw Error("it takes ", block_weights, " weights, not ", weights.size());
  const Tensor gates = given_gates.value_or(Tensor());
  static const std::string forward = "graft::_transformer_block_forward";
  if (!is_replaced(forward) || !x.is_cpu() || dropout != 0 || autocast_is_on() ||
      (gates.defined() && gates.requires_grad()))
    return block_by_aten(x, weights, heads, eps, causal, gates, dropout);

  static const auto op = c10::Dispatcher::singleton().findSchemaOrThrow(forward.c_str(), "");
  FusedBlock::Pass pass{
      {heads, eps, causal, gates.defined() ? c10::IValue(gates.detach().clone()) : c10::IValue()}};
  torch::jit::Stack stack{x, weights};
  stack.insert(stack.end(), pass.options.begin(), pass.options.end());
  {
    const at::AutoDispatchBelowADInplaceOrView no_autograd;
    op.callBoxed(stack);
  }
  torch::jit::pop(stack, pass.y, pass.kept);
  if (!pass.y.defined()) return block_by_aten(x, weights, heads, eps, causal, gates, 0);
  std::vector<Tensor> inputs{x};
  inputs.insert(inputs.end(), weights.begin(), weights.end());
  return FusedBlock::apply(at::TensorList(inputs), &pass);
}

void decline_forward(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  torch::jit::drop(*stack, op.schema().arguments().size());
  torch::jit::push(*stack, Tensor(), Tensor());
}

void refuse_backward(const c10::OperatorHandle& /*op*/, torch::jit::Stack* /*stack*/) {
  throw Error("the kernel that took a Transformer block's forward pass declined its backward pass");
}

}  // namespace

void define_transformer_block() {
  static const torch::Library defined = [] {
    using enum c10::DispatchKey;
    using torch::CppFunction;
    torch::Library library(torch::Library::FRAGMENT, "graft", std::nullopt, __FILE__, __LINE__);
    const auto schema = [](const char* name, const std::string& rest) {
      return torch::schema(str(name, "(Tensor x, Tensor[] weights, int heads, float eps, ", rest).c_str());
    };
    library.def(
        schema("transformer_block", "bool causal=False, Tensor? gates=None, float dropout=0.) -> Tensor"),
        transformer_block);
    library.def(schema("_transformer_block_forward", "bool causal, Tensor? gates) -> (Tensor, Tensor)"),
                torch::dispatch(CPU, CppFunction::makeFromBoxedFunction<decline_forward>()));
    library.def(schema("_transformer_block_backward",
                       str("bool causal, Tensor? gates, Tensor kept, Tensor gradient, bool of_weights) -> (",
                           join(std::vector<std::string>(1 + block_weights, "Tensor")), ")")),
                torch::dispatch(CPU, CppFunction::makeFromBoxedFunction<refuse_backward>()));
    // LibTorch's attention has no second derivative on the CPU either.
    library.impl("_transformer_block_backward",
                 torch::dispatch(Autograd, torch::autograd::autogradNotImplementedFallback()));
    return library;
  }();
}

}  // namespace graft::core
