#include "runtime/sync_batch_norm.h"

#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/addcmul.h>
#include <ATen/ops/full_like.h>
#include <ATen/ops/stack.h>
#include <torch/library.h>

namespace graft::core {
namespace {

/// The one key above autograd that LibTorch leaves free for a mode.
constexpr c10::DispatchKey sync_key = c10::DispatchKey::TESTING_ONLY_GenericMode;

thread_local SumOverRanks sum_now;

struct Normalised {
  Tensor output;
  Tensor mean;
  Tensor inverse_deviation;
  Tensor unbiased_variance;
};

/// In plain operators, so it has derivatives of any order. Each rank centres its values on their own mean,
/// and the ranks combine their moments in float64. Little cancels that way, and one collective is enough.
Normalised normalise_over_ranks(const Tensor& input, const Tensor& weight, const Tensor& bias, double eps) {
  const Tensor x = input.to(c10::promoteTypes(input.scalar_type(), at::kFloat));
  std::vector<int64_t> axes{0};
  for (int64_t axis = 2; axis < x.dim(); ++axis) axes.push_back(axis);
  const int64_t own_count = x.numel() / x.size(1);

  const Tensor centre = x.mean(axes, /*keepdim=*/true);
  const Tensor centred = x.sub(centre);
  const Tensor own_mean = centre.flatten().to(at::kDouble);
  const Tensor own_squares = centred.square().sum(axes).to(at::kDouble).add(own_mean.square(), own_count);
  const Tensor sums =
      sum_now(at::stack({at::full_like(own_mean, own_count), own_mean.mul(own_count), own_squares}));
  const Tensor count = sums[0].detach();
  const Tensor mean = sums[1].div(count);
  const Tensor variance = sums[2].div(count).sub(mean.square()).clamp_min(0);

  const Tensor inverse_deviation = variance.add(eps).rsqrt();
  const Tensor scale = weight.defined() ? inverse_deviation.mul(weight) : inverse_deviation;
  const Tensor moved = own_mean.sub(mean).mul(scale);
  const auto by_channel = [&](const Tensor& values) { return values.to(x.scalar_type()).view_as(centre); };
  const Tensor output =
      at::addcmul(by_channel(bias.defined() ? moved.add(bias) : moved), centred, by_channel(scale));
  return {output.to(input.scalar_type()), mean.detach().to(x.scalar_type()),
          inverse_deviation.detach().to(x.scalar_type()),
          variance.detach().mul(count).div(count.sub(1).clamp_min(1))};
}

void call_unsynchronised(const c10::OperatorHandle& op, c10::Stack* stack) {
  const c10::impl::ExcludeDispatchKeyGuard below(sync_key);
  op.callBoxed(stack);
}

/// For each of ATen's spellings of batch normalisation, which name their arguments alike.
void call_synchronised(const c10::OperatorHandle& op, c10::Stack* stack) {
  const c10::FunctionSchema& schema = op.schema();
  const auto argument = [&](const char* name) {
    const std::optional<int> index = schema.argumentIndexWithName(name);
    return index ? torch::jit::peek(*stack, static_cast<size_t>(*index), schema.arguments().size())
                 : c10::IValue();
  };
  const auto tensor = [&](const char* name) {
    return argument(name).toOptional<Tensor>().value_or(Tensor());
  };
  const Tensor input = tensor("input");
  if (!sum_now || !argument("training").toOptional<bool>().value_or(true) || input.dim() < 2) {
    call_unsynchronised(op, stack);
    return;
  }

  const c10::impl::ExcludeDispatchKeyGuard below(sync_key);
  const Normalised found =
      normalise_over_ranks(input, tensor("weight"), tensor("bias"), argument("eps").toDouble());
  const bool is_functional = schema.name().ends_with("_functional");
  std::vector<Tensor> running;
  for (const auto& [name, value] :
       {std::pair("running_mean", found.mean), std::pair("running_var", found.unbiased_variance)}) {
    const Tensor before = tensor(name);
    if (!before.defined()) continue;
    const Tensor after = is_functional ? before.clone() : before.variable_data();
    running.push_back(after.lerp_(value.to(before.scalar_type()), argument("momentum").toDouble()));
  }

  std::vector results{found.output, found.mean, found.inverse_deviation};
  results.resize(schema.returns().size(), input.new_empty({0}, at::kByte));  // cuDNN's reserve.
  if (is_functional) std::ranges::copy(running, results.end() - 2);
  torch::jit::drop(*stack, schema.arguments().size());
  for (Tensor& result : results) stack->emplace_back(std::move(result));
}

c10::DispatchKeySet register_sync_kernels() {
  using torch::CppFunction;
  static torch::Library others(torch::Library::IMPL, "_", sync_key, __FILE__, __LINE__);
  static torch::Library norms(torch::Library::IMPL, "aten", sync_key, __FILE__, __LINE__);
  others.fallback(CppFunction::makeFallthrough());
  for (const char* name : {"batch_norm", "native_batch_norm", "_native_batch_norm_legit",
                           "_native_batch_norm_legit.no_stats", "_native_batch_norm_legit_functional",
                           "_batch_norm_with_update", "_batch_norm_with_update_functional"})
    norms.impl(name, CppFunction::makeFromBoxedFunction<call_synchronised>());
  norms.impl("instance_norm",
             CppFunction::makeFromBoxedFunction<call_unsynchronised>());  // It calls batch_norm.
  return c10::DispatchKeySet(sync_key);
}

c10::DispatchKeySet keys_for(const SumOverRanks& sum) {
  if (!sum) return {};
  static const c10::DispatchKeySet keys = register_sync_kernels();
  return keys;
}

}  // namespace

BatchNormSync::BatchNormSync(SumOverRanks sum)
    : current_(sum_now, std::move(sum)), intercepting_(keys_for(sum_now)) {}

const SumOverRanks& BatchNormSync::current() { return sum_now; }

}  // namespace graft::core
