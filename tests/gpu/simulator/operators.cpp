// Every operator on the device: checked, counted, and run by its CPU kernel.
#include <ATen/Context.h>
#include <ATen/core/Reduction.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/native/ForeachUtils.h>
#include <ATen/ops/_scaled_dot_product_attention_math.h>
#include <ATen/ops/_scaled_dot_product_flash_attention_for_cpu.h>
#include <torch/library.h>

#include <span>

#include "simulator.h"

namespace simulator {
namespace {

using c10::DispatchKey;
using c10::IValue;
using torch::jit::Stack;

bool is_among(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::count(names, name.substr(name.find("::") + 2)) > 0;
}

/// `value` with each defined tensor in it, alone or in a list, replaced by `change(tensor)`.
IValue map_tensors(const IValue& value, const std::function<Tensor(const Tensor&)>& change) {
  if (value.isTensor()) return value.toTensor().defined() ? change(value.toTensor()) : value;
  if (!value.isTensorList() && !value.isOptionalTensorList()) return value;
  const c10::impl::GenericList list(value.toList().elementType());
  for (const IValue& element : value.toListRef()) list.push_back(map_tensors(element, change));
  return list;
}

/// One call of an operator: takes its arguments to the host, and its results back to the device.
class Launch {
 public:
  explicit Launch(const c10::OperatorHandle& op) : op_(op), name_(op.schema().name()) {
    const bool only_metadata =
        is_among(name_, {"empty", "empty_strided", "resize_", "set_", "is_set_to", "_local_scalar_dense"}) ||
        std::ranges::any_of(op.schema().returns(), [](const c10::Argument& result) {
          return result.alias_info() != nullptr && !result.alias_info()->isWrite();
        });
    cost_.launches = only_metadata ? 0 : 1;
    // The host needs a value, or the result's size. For `index` that holds only with a mask.
    if (op.hasTag(at::Tag::data_dependent_output) ||
        (op.hasTag(at::Tag::dynamic_output_shape) && name_ != "aten::index"))
      cost_.downloads = cost_.waits = 1;
  }

  IValue to_host(const IValue& value, const c10::Argument& parameter) {
    if (value.isDevice()) {
      if (value.toDevice().is_cuda()) use(numbered(value.toDevice()), parameter);
      return Device(at::kCPU);
    }
    const bool written = parameter.alias_info() != nullptr && parameter.alias_info()->isWrite();
    const bool indices = value.isOptionalTensorList();
    return map_tensors(value, [&](const Tensor& tensor) {
      if (tensor.is_cuda()) {
        use(tensor.device(), parameter);
        if (indices && tensor.scalar_type() == at::kBool) cost_.add({.downloads = 1, .waits = 1});
        const auto known =
            std::ranges::find_if(pairs_, [&](const Pair& p) { return p.device.is_same(tensor); });
        return known != pairs_.end() ? known->host : pairs_.emplace_back(tensor, on_host(tensor)).host;
      }
      if (indices) {
        cost_.add({.uploads = 1, .upload_bytes = static_cast<int64_t>(tensor.nbytes()), .waits = 1});
      } else if (tensor.dim() > 0 || written || !value.isTensor() || !takes_cpu_scalars()) {
        use(tensor.device(), parameter);
      }
      return tensor;
    });
  }

  /// The kernel may have resized an argument, or given it other memory.
  void follow_arguments() const {
    for (const auto& [device, host] : pairs_) {
      c10::TensorImpl& impl = *device.unsafeGetTensorImpl();
      if (!host.storage().is_alias_of(twin_of(device))) {
        impl.set_storage_keep_dtype(storage_for(host));
      } else if (host.storage().nbytes() != device.storage().nbytes()) {
        device.storage().set_data_ptr_noswap(device_pointer(host.storage(), device.device()));
        device.storage().set_nbytes(host.storage().nbytes());
      }
      if (host.sizes() != device.sizes() || host.strides() != device.strides() ||
          host.storage_offset() != device.storage_offset())
        impl.set_sizes_and_strides(host.sizes(), host.strides(), host.storage_offset());
    }
  }

  IValue to_device(const IValue& value) const {
    return map_tensors(value, [&](const Tensor& tensor) {
      const auto known = std::ranges::find_if(pairs_, [&](const Pair& p) { return p.host.is_same(tensor); });
      return known != pairs_.end() ? known->device : alias(tensor, storage_for(tensor));
    });
  }

  const Counts& cost() const { return cost_; }

 private:
  struct Pair {
    Tensor device;
    Tensor host;
  };

  bool takes_cpu_scalars() const {
    return op_.hasTag(at::Tag::pointwise) || name_.starts_with("aten::_foreach_") ||
           is_among(name_, {"fill_", "masked_fill_", "index_fill_", "_index_put_impl_", "floor_divide"});
  }

  void use(Device device, const c10::Argument& parameter) {
    TORCH_CHECK(device == device_.value_or(device), "Expected all tensors to be on the same device, but ",
                name_, " has '", parameter.name(), "' on ", device, " and an argument before it on ",
                device_.value_or(device));
    device_ = device;
  }

  c10::Storage storage_for(const Tensor& host) const {
    for (const Pair& pair : pairs_) {
      if (host.storage().is_alias_of(twin_of(pair.device))) return pair.device.storage();
    }
    return {{},
            host.storage().nbytes(),
            device_pointer(host.storage(), device_.value_or(numbered(at::kCUDA))),
            device_allocator(),
            true};
  }

  const c10::OperatorHandle& op_;
  const std::string& name_;
  std::optional<Device> device_;
  std::vector<Pair> pairs_;
  Counts cost_;
};

/// Those of CUDA's kernels that PyTorch's documentation lists as having no deterministic algorithm.
bool adds_in_any_order(const std::string& name, std::span<IValue> args) {
  if (name == "aten::nll_loss2d_forward") return args[3].toInt() != at::Reduction::None;
  const auto has = [&](const char* part) { return name.find(part) != std::string::npos; };
  return name.ends_with("_backward") &&
         std::ranges::any_of(
             std::array{"adaptive_", "avg_pool3d", "fractional_", "reflection_pad", "grid_sampler",
                        "ctc_loss", "upsample_linear", "upsample_bi", "upsample_tri"},
             has);
}

/// Where the CPU's kernels and CUDA's are known to accept different arguments.
void follow_cuda_rules(const std::string& name, std::span<IValue> args) {
  const auto type = [&](size_t index) { return args[index].toTensor().scalar_type(); };
  if (is_among(name, {"mm", "bmm", "addmm", "baddbmm", "mv", "addmv", "dot", "convolution"})) {
    TORCH_CHECK(!at::isIntegralType(type(0), true), name, " is not implemented on CUDA for ", type(0));
  } else if (is_among(name, {"native_layer_norm", "native_group_norm"})) {
    const IValue& weight = args[name == "aten::native_layer_norm" ? 2 : 1];
    TORCH_CHECK(
        !weight.isTensor() || !weight.toTensor().defined() || weight.toTensor().scalar_type() == type(0),
        name, " on CUDA needs a weight of the input's type, ", type(0));
  } else if (is_among(name, {"_fused_adam_", "_fused_adamw_", "_fused_sgd_"})) {
    TORCH_CHECK(
        at::native::check_fast_path_restrictions({args[0].toTensorVector(), args[1].toTensorVector()}), name,
        " on CUDA needs dense weights and gradients of one type and layout");
  } else if (adds_in_any_order(name, args)) {
    at::Context::alertNotDeterministic(name);
  } else if (is_among(name, {"_softmax", "_log_softmax"}) && args[2].toBool()) {  // half_to_float
    args[0] = args[0].toTensor().to(at::kFloat);
    args[2] = false;
  } else if (is_among(name, {"_softmax_backward_data", "_log_softmax_backward_data"})) {
    args[3] = type(0);  // Autograd casts the result to the input's type.
  }
}

void run_on_host(const c10::OperatorHandle& op, Stack* stack) {
  const c10::FunctionSchema& schema = op.schema();
  const size_t first = stack->size() - schema.arguments().size();
  Launch launch(op);
  for (size_t i = first; i < stack->size(); ++i)
    (*stack)[i] = launch.to_host((*stack)[i], schema.arguments()[i - first]);
  {
    const at::AutoDispatchBelowADInplaceOrView no_autograd;
    follow_cuda_rules(schema.name(), std::span(*stack).subspan(first));
    op.callBoxed(stack);
  }
  launch.follow_arguments();
  const bool is_channels_last =
      schema.name() == "aten::convolution" && !stack->back().toTensor().is_contiguous();
  for (size_t i = first; i < stack->size(); ++i) (*stack)[i] = launch.to_device((*stack)[i]);
  if (launch.cost().launches + launch.cost().waits > 0)
    count(schema.name() + (is_channels_last ? "(channels_last)" : ""), launch.cost());
}

/// Unless it is non-blocking, a copy in either direction waits until the stream is empty.
Tensor& copy(Tensor& to, const Tensor& from, bool non_blocking) {
  const at::AutoDispatchBelowADInplaceOrView no_autograd;
  on_host(to).copy_(on_host(from));
  if (to.numel() == 0) return to;
  const auto bytes = static_cast<int64_t>(to.nbytes());
  const int64_t waits = non_blocking ? 0 : 1;
  const bool pinned = is_pinned((from.is_cpu() ? from : to).storage().data());
  const std::string name = pinned ? "aten::copy_(pinned)" : "aten::copy_(pageable)";
  if (from.is_cpu()) {
    count(name, {.uploads = 1, .upload_bytes = bytes, .waits = waits});
  } else if (to.is_cpu()) {
    count(name, {.downloads = 1, .download_bytes = bytes, .waits = waits});
  } else {
    count("aten::copy_", {.launches = 1});
  }
  return to;
}

/// A GPU has fused attention, which LibTorch would not choose here. The CPU's stands in for it where it can.
Tensor attention(const Tensor& query, const Tensor& key, const Tensor& value,
                 const std::optional<Tensor>& mask, double dropout, bool causal, std::optional<double> scale,
                 bool grouped) {
  const at::Context& context = at::globalContext();
  TORCH_CHECK(!context.deterministicAlgorithms() || !context.deterministicAlgorithmsWarnOnly(),
              "CUDA's attention does not repeat if determinism is asked for with warn_only");
  std::optional<Tensor> bias = mask && mask->defined() ? mask : std::nullopt;
  if (bias && bias->scalar_type() == at::kBool) bias = bias->to(query.scalar_type()).log();
  if (query.dim() == 4 && (!bias || !bias->requires_grad()) && dropout == 0 && !grouped &&
      query.size(3) == value.size(3) && query.stride(3) == 1 && key.stride(3) == 1 && value.stride(3) == 1) {
    return std::get<0>(
        at::_scaled_dot_product_flash_attention_for_cpu(query, key, value, 0, causal, bias, scale));
  }
  return std::get<0>(
      at::_scaled_dot_product_attention_math(query, key, value, bias, dropout, causal, {}, scale, grouped));
}

TORCH_LIBRARY_IMPL(aten, AutogradCUDA, library) { library.impl("scaled_dot_product_attention", attention); }

// A mere fallback would lose against LibTorch's generic decompositions, which CUDA does not use either. So
// each operator is named that has a CPU kernel, or that would go looking for one of CUDA's by itself.
TORCH_LIBRARY_IMPL(aten, CUDA, library) {
  library.impl("copy_", copy);
  library.impl("record_stream", [](Tensor& /*tensor*/, c10::Stream /*stream*/) {});
  c10::Dispatcher& dispatcher = c10::Dispatcher::singleton();
  for (const c10::OperatorName& name : dispatcher.getAllOpNames()) {
    const auto op = dispatcher.findSchema(name);
    if (!op || !name.name.starts_with("aten::") || op->hasKernelForDispatchKey(DispatchKey::CUDA)) continue;
    if (op->hasKernelForDispatchKey(DispatchKey::CPU) || name.name.starts_with("aten::_foreach_") ||
        is_among(name.name, {"convolution", "convolution_backward"}))
      library.impl(c10::toString(name).c_str(), torch::CppFunction::makeFromBoxedFunction<run_on_host>());
  }
}

}  // namespace
}  // namespace simulator
