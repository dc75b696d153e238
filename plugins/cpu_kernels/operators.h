// The replacements. Each takes the arguments of the operator of its name, and returns its results, or
// none to decline.
#pragma once

#include "operands.h"

namespace cpu_kernels {

Results convolution(Arguments args);
Results convolution_backward(Arguments args);

Results mm(Arguments args);
Results addmm(Arguments args);
Results addmm_in_place(Arguments args);
Results bmm(Arguments args);

/// _scaled_dot_product_flash_attention_for_cpu
Results flash_attention(Arguments args);
Results flash_attention_backward(Arguments args);

/// The 2-D operators; for the first, max_pool2d_with_indices.
Results max_pool(Arguments args);
Results average_pool(Arguments args);
Results average_pool_backward(Arguments args);
Results adaptive_average_pool(Arguments args);
Results adaptive_average_pool_backward(Arguments args);
Results upsample_nearest(Arguments args);
Results upsample_nearest_backward(Arguments args);
Results upsample_bilinear(Arguments args);
Results upsample_bilinear_backward(Arguments args);
Results reflection_pad(Arguments args);
Results reflection_pad_backward(Arguments args);

Results embedding_dense_backward(Arguments args);

Results clone(Arguments args);
Results tanh(Arguments args);
Results tanh_backward(Arguments args);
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
Results fused_convolution_forward(Arguments args);
Results fused_convolution_backward(Arguments args);
Results linear_forward(Arguments args);
Results linear_backward(Arguments args);
Results mlp_forward(Arguments args);
Results mlp_backward(Arguments args);
Results batch_norm_forward(Arguments args);
Results batch_norm_backward(Arguments args);
Results group_norm_forward(Arguments args);
Results group_norm_backward(Arguments args);
Results rms_norm_forward(Arguments args);
Results rms_norm_backward(Arguments args);
Results rotary_forward(Arguments args);
Results rotary_backward(Arguments args);
Results attention_forward(Arguments args);
Results attention_backward(Arguments args);
Results gated_tanh_forward(Arguments args);
Results gated_tanh_backward(Arguments args);
Results pixel_mean_forward(Arguments args);
Results pixel_mean_backward(Arguments args);
Results scale_channels_forward(Arguments args);
Results scale_channels_backward(Arguments args);
Results dropout_factors(Arguments args);
Results logits_to_gradient(Arguments args);
Results total_norm(Arguments args);
/// It has no results, and returns whether it accepted.
bool adam_step(Arguments args);

}  // namespace cpu_kernels
