// Which operators are replaced, and by what.
#include "table.h"

#include "operators.h"

namespace cpu_kernels {
namespace {

template <auto Kernel>
constexpr graft_replacement replace(const char* op) {
  const auto run = [](const void* /*state*/, const graft_value* args, size_t arg_count,
                      graft_tensor** results, size_t result_count, uint32_t* accepted) {
    return graft::detail::guarded([&] {
      auto made = Kernel({args, arg_count});
      if constexpr (std::is_same_v<decltype(made), bool>) {
        *accepted = made;
      } else if (made.size() == result_count) {
        std::ranges::transform(made, results, &Tensor::release);
        *accepted = 1;
      }
    });
  };
  return {.struct_size = sizeof(graft_replacement), .op = op, .run = run};
}

constexpr std::array table{
    replace<convolution>("aten::convolution"),
    replace<convolution_backward>("aten::convolution_backward"),
    replace<mm>("aten::mm"),
    replace<addmm>("aten::addmm"),
    replace<addmm_in_place>("aten::addmm_"),
    replace<bmm>("aten::bmm"),
    replace<flash_attention>("aten::_scaled_dot_product_flash_attention_for_cpu"),
    replace<flash_attention_backward>("aten::_scaled_dot_product_flash_attention_for_cpu_backward"),
    replace<max_pool>("aten::max_pool2d_with_indices"),
    replace<average_pool>("aten::avg_pool2d"),
    replace<average_pool_backward>("aten::avg_pool2d_backward"),
    replace<adaptive_average_pool>("aten::_adaptive_avg_pool2d"),
    replace<adaptive_average_pool_backward>("aten::_adaptive_avg_pool2d_backward"),
    replace<upsample_nearest>("aten::upsample_nearest2d"),
    replace<upsample_nearest_backward>("aten::upsample_nearest2d_backward"),
    replace<upsample_bilinear>("aten::upsample_bilinear2d"),
    replace<upsample_bilinear_backward>("aten::upsample_bilinear2d_backward"),
    replace<reflection_pad>("aten::reflection_pad2d"),
    replace<reflection_pad_backward>("aten::reflection_pad2d_backward"),
    replace<embedding_dense_backward>("aten::embedding_dense_backward"),
    replace<clone>("aten::clone"),
    replace<tanh>("aten::tanh"),
    replace<tanh_backward>("aten::tanh_backward"),
    replace<silu>("aten::silu"),
    replace<silu_backward>("aten::silu_backward"),
    replace<gelu>("aten::gelu"),
    replace<gelu_backward>("aten::gelu_backward"),
    replace<native_batch_norm>("aten::native_batch_norm"),
    replace<native_batch_norm_backward>("aten::native_batch_norm_backward"),
    replace<native_group_norm>("aten::native_group_norm"),
    replace<native_group_norm_backward>("aten::native_group_norm_backward"),
    replace<native_layer_norm>("aten::native_layer_norm"),
    replace<native_layer_norm_backward>("aten::native_layer_norm_backward"),
    replace<transformer_block_forward>("graft::_transformer_block_forward"),
    replace<transformer_block_backward>("graft::_transformer_block_backward"),
    replace<fused_convolution_forward>("graft::_convolution_forward"),
    replace<fused_convolution_backward>("graft::_convolution_backward"),
    replace<linear_forward>("graft::_linear_forward"),
    replace<linear_backward>("graft::_linear_backward"),
    replace<mlp_forward>("graft::_mlp_forward"),
    replace<mlp_backward>("graft::_mlp_backward"),
    replace<batch_norm_forward>("graft::_batch_norm_forward"),
    replace<batch_norm_backward>("graft::_batch_norm_backward"),
    replace<group_norm_forward>("graft::_group_norm_forward"),
    replace<group_norm_backward>("graft::_group_norm_backward"),
    replace<rms_norm_forward>("graft::_rms_norm_forward"),
    replace<rms_norm_backward>("graft::_rms_norm_backward"),
    replace<rotary_forward>("graft::_rotary_forward"),
    replace<rotary_backward>("graft::_rotary_backward"),
    replace<attention_forward>("graft::_attention_forward"),
    replace<attention_backward>("graft::_attention_backward"),
    replace<gated_tanh_forward>("graft::_gated_tanh_forward"),
    replace<gated_tanh_backward>("graft::_gated_tanh_backward"),
    replace<pixel_mean_forward>("graft::_pixel_mean_forward"),
    replace<pixel_mean_backward>("graft::_pixel_mean_backward"),
    replace<scale_channels_forward>("graft::_scale_channels_forward"),
    replace<scale_channels_backward>("graft::_scale_channels_backward"),
    replace<dropout_factors>("graft::_dropout_factors"),
    replace<logits_to_gradient>("graft::_logits_to_gradient"),
    replace<total_norm>("graft::_total_norm"),
    replace<adam_step>("graft::_adam_step"),
};

}  // namespace
}  // namespace cpu_kernels

const graft_replacement* CPU_KERNELS_VARIANT(const graft_host* host, size_t index) {
  graft::detail::host_table = host;
  return index < cpu_kernels::table.size() ? &cpu_kernels::table.at(index) : nullptr;
}
