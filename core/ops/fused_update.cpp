#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/_foreach_add.h>
#include <ATen/ops/_foreach_lerp.h>
#include <ATen/ops/_foreach_mul.h>
#include <ATen/ops/_foreach_norm.h>
#include <ATen/ops/_fused_adam.h>
#include <ATen/ops/_fused_adamw.h>
#include <ATen/ops/linalg_vector_norm.h>
#include <ATen/ops/rsub.h>
#include <ATen/ops/stack.h>
#include <torch/library.h>

#include "ops/fused.h"

namespace graft::core {
namespace {

Tensor total_norm_by_aten(at::TensorList tensors) {
  return at::linalg_vector_norm(at::stack(at::_foreach_norm(tensors, 2)));
}

void adam_step_by_aten(at::TensorList weights, at::TensorList gradients, at::TensorList first_moments,
                       at::TensorList second_moments, at::TensorList averages, at::TensorList counts,
                       double rate, double beta1, double beta2, double eps, double weight_decay,
                       bool decoupled, double gradient_factor, double average_share) {
  if (gradient_factor != 1) at::_foreach_mul_(gradients, gradient_factor);
  fused_adam(weights, gradients, first_moments, second_moments, counts,
             {rate, beta1, beta2, eps, weight_decay, decoupled});
  if (!averages.empty()) at::_foreach_lerp_(averages, weights, average_share);
}

template <class Signature>
c10::TypedOperatorHandle<Signature> update_operator(const char* name) {
  define_update_operators();
  return c10::Dispatcher::singleton().findSchemaOrThrow(name, "").typed<Signature>();
}

}  // namespace

void define_update_operators() {
  static const torch::Library defined = [] {
    torch::Library library(torch::Library::FRAGMENT, "graft", std::nullopt, __FILE__, __LINE__);
    constexpr auto any_device = c10::DispatchKey::CompositeExplicitAutograd;
    library.def("_total_norm(Tensor[] tensors) -> Tensor", torch::dispatch(any_device, total_norm_by_aten));
    library.def(
        "_adam_step(Tensor(a!)[] weights, Tensor(b!)[] gradients, Tensor(c!)[] first_moments, "
        "Tensor(d!)[] second_moments, Tensor(e!)[] averages, Tensor(f!)[] counts, float rate, float beta1, "
        "float beta2, float eps, float weight_decay, bool decoupled, float gradient_factor, "
        "float average_share) -> ()",
        torch::dispatch(any_device, adam_step_by_aten));
    return library;
  }();
}

void fused_adam(at::TensorList weights, at::TensorList gradients, at::TensorList first_moments,
                at::TensorList second_moments, at::TensorList counts, const AdamOptions& options,
                const Tensor& skip) {
  std::optional<Tensor> found_inf;
  if (skip.defined()) {
    found_inf = skip;
    at::_foreach_add_(counts, at::rsub(skip, 1));
  } else {
    at::_foreach_add_(counts, 1);
  }
  const auto& [rate, beta1, beta2, eps, weight_decay, decoupled] = options;
  if (decoupled) {
    at::_fused_adamw_(weights, gradients, first_moments, second_moments, {}, counts, rate, beta1, beta2,
                      weight_decay, eps, /*amsgrad=*/false, /*maximize=*/false, /*grad_scale=*/{}, found_inf);
  } else {
    at::_fused_adam_(weights, gradients, first_moments, second_moments, {}, counts, rate, beta1, beta2,
                     weight_decay, eps, /*amsgrad=*/false, /*maximize=*/false, /*grad_scale=*/{}, found_inf);
  }
}

Tensor total_norm(at::TensorList tensors) {
  static const auto op = update_operator<decltype(total_norm)>("graft::_total_norm");
  const at::AutoDispatchBelowADInplaceOrView no_autograd;
  return op.call(tensors);
}

void adam_step(at::TensorList weights, at::TensorList gradients, at::TensorList first_moments,
               at::TensorList second_moments, at::TensorList averages, at::TensorList counts, double rate,
               double beta1, double beta2, double eps, double weight_decay, bool decoupled,
               double gradient_factor, double average_share) {
  static const auto op = update_operator<decltype(adam_step)>("graft::_adam_step");
  const at::AutoDispatchBelowADInplaceOrView no_autograd;
  op.call(weights, gradients, first_moments, second_moments, averages, counts, rate, beta1, beta2, eps,
          weight_decay, decoupled, gradient_factor, average_share);
}

}  // namespace graft::core
