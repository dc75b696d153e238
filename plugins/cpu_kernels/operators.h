// The replacements. Each takes the arguments of the operator of its name, and returns its results, or
// none to decline.
#pragma once

#include "operands.h"

namespace cpu_kernels {

Results convolution(Arguments args);
Results convolution_backward(Arguments args);

Results mm(Arguments args);
Results addmm(Arguments args);
Results bmm(Arguments args);

/// _scaled_dot_product_flash_attention_for_cpu
Results attention(Arguments args);
Results attention_backward(Arguments args);

Results clone(Arguments args);
Results tanh(Arguments args);
Results silu(Arguments args);
Results silu_backward(Arguments args);
Results gelu(Arguments args);
Results gelu_backward(Arguments args);

Results native_batch_norm(Arguments args);
Results native_batch_norm_backward(Arguments args);
Results native_group_norm(Arguments args);
Results native_group_norm_backward(Arguments args);
Results native_layer_norm(Arguments args);
Results native_layer_norm_backward(Arguments args);

// graft's own operators, whose schemas are in abi/kernel.h.
Results transformer_block_forward(Arguments args);
Results transformer_block_backward(Arguments args);
Results total_norm(Arguments args);
/// It has no results, and returns whether it accepted.
bool adam_step(Arguments args);

}  // namespace cpu_kernels
