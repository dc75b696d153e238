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
    replace<bmm>("aten::bmm"),
    replace<attention>("aten::_scaled_dot_product_flash_attention_for_cpu"),
    replace<attention_backward>("aten::_scaled_dot_product_flash_attention_for_cpu_backward"),
    replace<clone>("aten::clone"),
    replace<tanh>("aten::tanh"),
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
    replace<total_norm>("graft::_total_norm"),
    replace<adam_step>("graft::_adam_step"),
};

}  // namespace
}  // namespace cpu_kernels

const graft_replacement* CPU_KERNELS_VARIANT(const graft_host* host, size_t index) {
  graft::detail::host_table = host;
  return index < cpu_kernels::table.size() ? &cpu_kernels::table.at(index) : nullptr;
}
