// graft's own operators, named graft::…, each of which does the work of many of ATen's. Those are what
// defines them, and what runs unless a kernel plugin takes the call. abi/kernel.h describes them.
#pragma once

#include "tensor/tensor.h"

namespace graft::core {

/// Each adds its operators to LibTorch's dispatcher, the first time that it is called.
void define_chains();
void define_loss_operators();
void define_update_operators();

inline void define_fused_operators() {
  define_chains();
  define_loss_operators();
  define_update_operators();
}

/// graft::_total_norm. The list must not be empty.
Tensor total_norm(at::TensorList tensors);

struct AdamOptions {
  double rate;
  double beta1;
  double beta2;
  double eps;
  double weight_decay;
  bool decoupled;
};

/// ATen's fused Adam, which also advances the counts. It does nothing if the scalar `skip` is 1.
void fused_adam(at::TensorList weights, at::TensorList gradients, at::TensorList first_moments,
                at::TensorList second_moments, at::TensorList counts, const AdamOptions& options,
                const Tensor& skip = {});

/// graft::_adam_step. It may overwrite the gradients.
void adam_step(at::TensorList weights, at::TensorList gradients, at::TensorList first_moments,
               at::TensorList second_moments, at::TensorList averages, at::TensorList counts, double rate,
               double beta1, double beta2, double eps, double weight_decay, bool decoupled,
               double gradient_factor, double average_share);

}  // namespace graft::core
