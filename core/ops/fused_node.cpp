#include "ops/fused_node.h"

#include <ATen/EmptyTensor.h>
#include <torch/csrc/autograd/autograd.h>
#include <torch/csrc/autograd/custom_function.h>

#include "base/error.h"
#include "ops/kernels.h"
#include "runtime/modes.h"
#include "runtime/operator_watch.h"
#include "runtime/recompute.h"
#include "runtime/sync_batch_norm.h"

namespace graft::core {
namespace {

using torch::jit::Stack;

/// The arguments with these tensors, in order, in the place of their own.
Stack with_tensors(ChainArguments arguments, const std::function<Tensor()>& next) {
  Stack stack;
  stack.reserve(arguments.size() + 3);
  for (const c10::IValue& argument : arguments)
    stack.push_back(map_tensors(argument, [&](const Tensor& /*own*/) { return next(); }));
  return stack;
}

/// The tensors among a call's arguments.
struct Inputs {
  explicit Inputs(ChainArguments arguments) {
    for (int64_t place = 0; const c10::IValue& argument : arguments) {
      for (const c10::IValue& item :
           argument.isTensorList() ? argument.toListRef() : ChainArguments(argument)) {
        if (item.isTensor() && item.toTensor().defined()) {
          tensors.push_back(item.toTensor());
          places.push_back(place);
        }
        ++place;
      }
    }
  }

  std::vector<Tensor> tensors;
  std::vector<int64_t> places;  ///< Counted like Chain::gradients.
};

/// What a chain's nodes share. It lives as long as the process.
struct ChainOperators : torch::CustomClassHolder {
  explicit ChainOperators(Chain its_chain)
      : chain(std::move(its_chain)),
        forward_name(str("graft::_", chain.name, "_forward")),
        forward(c10::Dispatcher::singleton().findSchemaOrThrow(forward_name.c_str(), "")),
        backward(c10::Dispatcher::singleton().findSchemaOrThrow(
            str("graft::_", chain.name, "_backward").c_str(), "")) {}

  Chain chain;
  std::string forward_name;
  c10::OperatorHandle forward;
  c10::OperatorHandle backward;
  Tensor placeholder = at::detail::empty_cpu({0}, at::kByte);
};

/// A forward pass that a kernel has taken, without its tensors.
struct TakenCall : torch::CustomClassHolder {
  c10::intrusive_ptr<ChainOperators> operators;
  Stack arguments;
  std::vector<int64_t> places;
  bool is_mixed = false;

  bool is_summand(size_t input) const {
    const Chain& chain = operators->chain;
    return chain.trait == Chain::adds_last && std::cmp_equal(places[input] + 1, chain.gradients);
  }

  Stack arguments_from(const std::vector<Tensor>& saved) const {
    Stack stack = with_tensors(arguments, [&, next = size_t{0}]() mutable { return saved[next++]; });
    if (const Chain& chain = operators->chain; chain.trait == Chain::adds_last)
      stack[chain.gradients - 1] = c10::IValue();
    return stack;
  }

  /// `saved` are the inputs, and then what the kernel has kept. The result has an entry for each input.
  std::vector<Tensor> gradients_by_kernel(const std::vector<Tensor>& saved, const std::vector<size_t>& wanted,
                                          const Tensor& of_y) const {
    c10::List<bool> flags;
    flags.resize(operators->chain.gradients, false);
    for (const size_t input : wanted) flags[places[input]] = true;
    Stack stack = arguments_from(saved);
    torch::jit::push(stack, is_mixed, saved.back(), of_y, flags);
    const at::AutoDispatchBelowADInplaceOrView no_autograd;
    operators->backward.callBoxed(stack);
    std::vector<Tensor> gradients(places.size());
    for (const size_t input : wanted) gradients[input] = std::move(stack[places[input]]).toTensor();
    return gradients;
  }

  /// The same, and differentiable.
  std::vector<Tensor> gradients_by_aten(std::vector<Tensor> saved, std::vector<size_t> wanted,
                                        const Tensor& of_y) const {
    std::vector<Tensor> gradients(places.size());
    if (!wanted.empty() && is_summand(wanted.back())) {
      gradients[wanted.back()] = of_y;
      wanted.pop_back();
    }
    if (wanted.empty()) return gradients;
    // With aliases, each input gets its own share, also if it is another input or leads to one.
    std::vector<Tensor> aliases;
    aliases.reserve(wanted.size());
    for (const size_t input : wanted) aliases.push_back(saved[input] = saved[input].alias());
    const Chain& chain = operators->chain;
    const AutocastScope restored(false);
    set_autocast_type(is_mixed ? at::kBFloat16 : at::kFloat);
    const Tensor y = (chain.again != nullptr ? chain.again : chain.by_aten)(arguments_from(saved));
    set_autocast(false);
    const std::vector<Tensor> found =
        torch::autograd::grad({y}, aliases, {of_y}, true, /*create_graph=*/true);
    for (size_t i = 0; i < wanted.size(); ++i) gradients[wanted[i]] = found[i];
    return gradients;
  }
};

/// Attaches the backward operator to a result of the forward one.
struct FusedChain : torch::autograd::Function<FusedChain> {
  struct Outcome {
    c10::intrusive_ptr<TakenCall> call;
    Tensor y;
    Tensor kept;
  };

  static Tensor forward(torch::autograd::AutogradContext* context, at::TensorList inputs,
                        const Outcome* outcome) {
    std::vector<Tensor> saved = inputs.vec();
    if (outcome->call->is_summand(saved.size() - 1)) saved.back() = outcome->call->operators->placeholder;
    saved.push_back(outcome->kept);
    context->save_for_backward(saved);
    context->saved_data["call"] = c10::IValue::make_capsule(outcome->call);
    return outcome->y;
  }

  static std::vector<Tensor> backward(torch::autograd::AutogradContext* context,
                                      const std::vector<Tensor>& of_y) {
    const auto call = c10::static_intrusive_pointer_cast<TakenCall>(context->saved_data["call"].toCapsule());
    const std::vector<Tensor> saved = context->get_saved_variables();
    std::vector<size_t> wanted;
    for (size_t input = 0; input < call->places.size(); ++input) {
      if (context->needs_input_grad(input)) wanted.push_back(input);
    }
    std::vector<Tensor> gradients = c10::GradMode::is_enabled()
                                        ? call->gradients_by_aten(saved, wanted, of_y[0])
                                        : call->gradients_by_kernel(saved, wanted, of_y[0]);
    gradients.emplace_back();  // For the outcome.
    return gradients;
  }
};

class ChainKernel : public c10::OperatorKernel {
 public:
  explicit ChainKernel(const Chain& chain) : operators_(c10::make_intrusive<ChainOperators>(chain)) {}

  void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet /*keys*/, Stack* stack) const {
    const ChainArguments arguments = torch::jit::last(*stack, op.schema().arguments().size());
    const bool needs_aten =
        autocast_type() == at::kHalf ||
        (operators_->chain.trait == Chain::has_batch_statistics && BatchNormSync::current());
    Tensor y = is_replaced(operators_->forward_name) && !needs_aten ? by_kernel(arguments) : Tensor();
    if (!y.defined()) y = operators_->chain.by_aten(arguments);
    torch::jit::drop(*stack, arguments.size());
    stack->emplace_back(std::move(y));
  }

 private:
  /// Undefined if it is declined.
  Tensor by_kernel(ChainArguments arguments) const {
    Inputs inputs(arguments);
    for (size_t i = 0; i < inputs.tensors.size(); ++i) {
      const bool has_gradient = std::cmp_less(inputs.places[i], operators_->chain.gradients);
      if (!inputs.tensors[i].is_cpu() || (!has_gradient && inputs.tensors[i].requires_grad())) return {};
    }
    // It saves its inputs and what the kernel keeps. If a region runs again for no more, y goes unused.
    const bool needs_y = tensors_to_recompute() != inputs.tensors.size() + 1 ||
                         !c10::GradMode::is_enabled() ||
                         std::ranges::none_of(inputs.tensors, &Tensor::requires_grad);
    Stack stack = arguments.vec();
    const bool is_mixed = autocast_is_on();
    torch::jit::push(stack, is_mixed, needs_y);
    {
      const at::AutoDispatchBelowADInplaceOrView no_autograd;
      const c10::impl::ExcludeDispatchKeyGuard no_autocast(c10::autocast_dispatch_keyset);
      operators_->forward.callBoxed(stack);
    }
    FusedChain::Outcome outcome{c10::make_intrusive<TakenCall>(), stack[0].toTensor(), stack[1].toTensor()};
    if (!outcome.y.defined()) return {};
    if (!needs_y && outcome.kept.defined()) outcome.y.zero_();
    outcome.call->operators = operators_;
    outcome.call->arguments = with_tensors(arguments, [&] { return operators_->placeholder; });
    outcome.call->is_mixed = is_mixed;
    outcome.call->places = std::move(inputs.places);
    return FusedChain::apply(at::TensorList(inputs.tensors), &outcome);
  }

  c10::intrusive_ptr<ChainOperators> operators_;
};

void decline_forward(const c10::OperatorHandle& op, Stack* stack) {
  torch::jit::drop(*stack, op.schema().arguments().size());
  torch::jit::push(*stack, Tensor(), Tensor());
}

void refuse_backward(const c10::OperatorHandle& op, Stack* /*stack*/) {
  throw Error("the kernel for ", op.schema().name(), " has declined a call whose forward pass it took");
}

}  // namespace

void define_chain(torch::Library& library, const Chain& chain) {
  using enum c10::DispatchKey;
  using torch::CppFunction;
  const auto schema = [&](const std::string& name, const std::string& rest) {
    return torch::schema(str(name, '(', chain.parameters, rest).c_str());
  };
  library.def(schema(str('_', chain.name, "_forward"),
                     ", *, bool mixed=False, bool needs_y=True) -> (Tensor, Tensor)"),
              torch::dispatch(CPU, CppFunction::makeFromBoxedFunction<decline_forward>()));
  library.def(schema(str('_', chain.name, "_backward"),
                     str(", *, bool mixed, Tensor? kept, Tensor gradient, bool[] wanted) -> (",
                         join(std::vector<std::string>(chain.gradients, "Tensor")), ')')),
              torch::dispatch(CPU, CppFunction::makeFromBoxedFunction<refuse_backward>()));
  library.def(schema(chain.name, ") -> Tensor"),
              torch::dispatch(CompositeImplicitAutograd,
                              CppFunction::makeFromBoxedFunctor(std::make_unique<ChainKernel>(chain))));
}

}  // namespace graft::core
