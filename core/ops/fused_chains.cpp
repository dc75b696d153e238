// The chains of operators that a kernel plugin can take as a whole, each defined by ATen's.
#include <ATen/ATen.h>

#include <charconv>

#include "base/error.h"
#include "ops/fused.h"
#include "ops/fused_node.h"
#include "ops/kernels.h"
#include "runtime/modes.h"

namespace graft::core {
namespace {

/// It may overwrite x. Each saves what ATen's plain operator does, so a caller may write to a leaky ReLU's
/// result.
Tensor activated(Tensor x, const c10::IValue& activation) {
  const std::string& name = activation.toStringRef();
  if (name == "identity") return x;
  if (name == "relu") return x.relu_();
  if (name == "relu6") return at::hardtanh(x, 0, 6);
  if (name == "hardswish") return at::hardswish(x);
  if (name == "silu") return at::silu(x);
  if (name == "gelu" || name == "gelu_tanh") return at::gelu(x, name == "gelu" ? "none" : "tanh");
  if (constexpr std::string_view leaky = "leaky_relu("; name.starts_with(leaky) && name.ends_with(')')) {
    double slope = 0;
    const auto [end, error] = std::from_chars(&name[leaky.size()], &name.back(), slope);
    if (error == std::errc() && end == &name.back()) return at::leaky_relu(x, slope);
  }
  throw Error("there is no activation '", name, "'");
}

Tensor plus(const Tensor& x, const c10::IValue& residual) {
  return residual.isNone() ? x : x.add(residual.toTensor());
}

Tensor linear_at(const Tensor& x, ChainArguments a, size_t weight) {
  return at::linear(x, a[weight].toTensor(), tensor_or_none(a[weight + 1]));
}

Tensor transformer_block(ChainArguments a) {
  enum Layer : uint8_t { norm1 = 0, qkv = 2, proj = 4, norm2 = 6, fc1 = 8, fc2 = 10, all = 12 };
  const Tensor x = a[0].toTensor().contiguous();
  const std::vector<Tensor> weights = a[1].toTensorVector();
  const Tensor gates = tensor_or_none(a[5]);
  if (x.dim() != 3) throw Error("x must be [batch, tokens, width]");
  if (weights.size() != all) throw Error("it takes 12 weights, not ", weights.size());
  const auto norm = [&](Layer layer, const Tensor& in) {
    return at::layer_norm(in, x.size(2), weights[layer], weights[layer + 1], a[3].toDouble());
  };
  const auto linear = [&](Layer layer, const Tensor& in) {
    return at::linear(in, weights[layer], weights[layer + 1]);
  };
  const auto drop = [&](const Tensor& in) { return at::dropout(in, a[6].toDouble(), /*train=*/true); };
  const auto join = [&](const Tensor& trunk, const Tensor& branch, int64_t index) {
    return gates.defined() ? trunk.addcmul(drop(branch), gates.select(1, index).view({-1, 1, 1}))
                           : trunk.add(drop(branch));
  };

  // Split before transposing, so that backward stacks the gradients straight into qkv's layout.
  std::vector<Tensor> parts = linear(qkv, norm(norm1, x)).unflatten(2, {3, a[2].toInt(), -1}).unbind(2);
  for (Tensor& part : parts) part = part.transpose(1, 2);
  const Tensor mixed = at::scaled_dot_product_attention(parts[0], parts[1], parts[2], {}, 0, a[4].toBool());
  const Tensor attended = join(x, linear(proj, mixed.transpose(1, 2).flatten(2)), 0);
  return join(attended, linear(fc2, drop(at::gelu(linear(fc1, norm(norm2, attended))))), 1);
}

Tensor linear(ChainArguments a) { return plus(linear_at(a[0].toTensor(), a, 1), a[3]); }

Tensor convolution(ChainArguments a) {
  const Tensor& weight = a[1].toTensor();
  // Autocast knows these, but not at::convolution.
  using Convolve = Tensor (*)(const Tensor&, const Tensor&, const std::optional<Tensor>&, at::IntArrayRef,
                              at::IntArrayRef, at::IntArrayRef, int64_t);
  const Convolve convolve = weight.dim() == 3 ? Convolve{at::conv1d} : Convolve{at::conv2d};
  const Tensor y = convolve(a[0].toTensor(), weight, tensor_or_none(a[2]), a[4].toDimVector(),
                            a[5].toDimVector(), a[6].toDimVector(), a[7].toInt());
  return plus(activated(y, a[8]), a[3]);
}

Tensor mlp(ChainArguments a) {
  Tensor hidden = activated(linear_at(a[0].toTensor(), a, 1), a[8]);
  if (!a[3].isNone()) hidden = hidden.mul(linear_at(a[0].toTensor(), a, 3));
  return plus(linear_at(hidden, a, 5), a[7]);
}

Tensor batch_norm(ChainArguments a) {
  const Tensor normed =
      at::batch_norm(a[0].toTensor(), tensor_or_none(a[1]), tensor_or_none(a[2]), tensor_or_none(a[4]),
                     tensor_or_none(a[5]), a[6].toBool(), a[7].toDouble(), a[8].toDouble(), true);
  return activated(plus(normed, a[3]), a[9]);
}

Tensor batch_norm_sparing_statistics(ChainArguments given) {
  torch::jit::Stack a = given.vec();
  if (a[6].toBool()) a[4] = a[5] = c10::IValue();
  return batch_norm(a);
}

Tensor group_norm(ChainArguments a) {
  const Tensor normed = at::group_norm(a[0].toTensor(), a[4].toInt(), tensor_or_none(a[1]),
                                       tensor_or_none(a[2]), a[5].toDouble());
  return activated(plus(normed, a[3]), a[6]);
}

Tensor rms_norm(ChainArguments a) {
  const Tensor x = a[0].toTensor().to(c10::promoteTypes(a[0].toTensor().scalar_type(), at::kFloat));
  return a[1].toTensor().mul(x.mul(x.square().mean(-1, /*keepdim=*/true).add(a[2].toDouble()).rsqrt()));
}

Tensor rotary(ChainArguments a) {
  const Tensor& x = a[0].toTensor();
  const int64_t half = x.size(-1) / 2;
  return x.mul(a[1].toTensor())
      .add(at::cat({x.slice(-1, half).neg(), x.slice(-1, 0, half)}, -1).mul(a[2].toTensor()));
}

Tensor attention(ChainArguments a) {
  const Tensor& q = a[0].toTensor();
  const auto for_each_head = [&](const Tensor& x) {
    const bool is_grouped = q.dim() == 4 && x.dim() == 4 && x.size(1) < q.size(1);
    return is_grouped ? x.unsqueeze(2).expand({-1, -1, q.size(1) / x.size(1), -1, -1}).flatten(1, 2) : x;
  };
  std::array heads{q, for_each_head(a[1].toTensor()), for_each_head(a[2].toTensor())};
  std::optional<Tensor> mask = a[3].toOptional<Tensor>();
  // Autocast would round a mask that is added, but a position's bias needs its digits. The kernel keeps them
  // too.
  std::optional<AutocastScope> by_hand;
  if (q.is_cpu() && q.scalar_type() != at::kDouble && mask && mask->is_floating_point()) {
    mask = mask->to(at::kFloat);
    for (Tensor& each : heads) each = autocast_is_on() ? each.to(autocast_type()) : each;
    by_hand.emplace(false);
  }
  return at::scaled_dot_product_attention(heads[0], heads[1], heads[2], mask, a[4].toDouble(), a[5].toBool(),
                                          a[6].toOptional<double>());
}

/// LibTorch's fused attention has no second derivative.
Tensor attention_by_products(ChainArguments a) {
  if (a[4].toDouble() != 0)
    throw Error("attention with dropout has a second derivative only with train.kernels=none");
  std::optional<Tensor> mask = a[3].toOptional<Tensor>();
  if (mask && mask->scalar_type() == at::kBool) mask = at::where(*mask, 0.0, -INFINITY);
  return std::get<0>(at::_scaled_dot_product_attention_math(a[0].toTensor(), a[1].toTensor(), a[2].toTensor(),
                                                            mask, 0, a[5].toBool(), {},
                                                            a[6].toOptional<double>(), /*enable_gqa=*/true));
}

Tensor gated_tanh(ChainArguments a) {
  const std::vector<Tensor> halves = a[0].toTensor().chunk(2, 1);
  return halves.at(0).tanh().mul(halves.at(1).sigmoid());
}

Tensor pixel_mean(ChainArguments a) { return a[0].toTensor().mean({2, 3}, /*keepdim=*/true); }

Tensor scale_channels(ChainArguments a) { return plus(a[0].toTensor().mul(a[1].toTensor()), a[2]); }

Tensor dropout_factors_by_aten(const Tensor& like, double share) {
  return at::empty_like(like).bernoulli_(1 - share).div_(1 - share);
}

Tensor dropout(const Tensor& x, double share) {
  static const auto factors = c10::Dispatcher::singleton()
                                  .findSchemaOrThrow("graft::_dropout_factors", "")
                                  .typed<decltype(dropout_factors_by_aten)>();
  if (!x.is_cpu() || share <= 0 || share >= 1) return at::dropout(x, share, /*train=*/true);
  return x.mul(factors.call(x.detach(), share));
}

Tensor for_convolution(const Tensor& x) {
  const bool pays = x.is_cpu() && x.dim() == 4 && is_replaced("aten::convolution");
  return pays ? x.contiguous(at::MemoryFormat::ChannelsLast) : x;
}

}  // namespace

void define_chains() {
  static const torch::Library defined = [] {
    torch::Library library(torch::Library::FRAGMENT, "graft", std::nullopt, __FILE__, __LINE__);
    const std::string norm = "Tensor input, Tensor? weight, Tensor? bias, Tensor? residual, ";
    const std::vector<Chain> chains{
        {"transformer_block",
         "Tensor x, Tensor[] weights, int heads, float eps, bool causal=False, Tensor? gates=None, "
         "float dropout=0.",
         13, transformer_block},
        {"linear", "Tensor input, Tensor weight, Tensor? bias, Tensor? residual", 4, linear,
         Chain::adds_last},
        {"mlp",
         "Tensor input, Tensor weight, Tensor? bias, Tensor? up_weight, Tensor? up_bias, Tensor down_weight, "
         "Tensor? down_bias, Tensor? residual, str activation",
         8, mlp, Chain::adds_last},
        {"convolution",
         "Tensor input, Tensor weight, Tensor? bias=None, Tensor? residual=None, int[] stride=[1], "
         "int[] padding=[0], int[] dilation=[1], int groups=1, str activation='identity'",
         4, convolution, Chain::adds_last},
        {"batch_norm",
         norm + "Tensor? running_mean, Tensor? running_var, bool training, float momentum, float eps, "
                "str activation",
         4, batch_norm, Chain::has_batch_statistics, batch_norm_sparing_statistics},
        {"group_norm", norm + "int num_groups, float eps=1e-05, str activation='identity'", 4, group_norm},
        {"rms_norm", "Tensor input, Tensor weight, float eps", 2, rms_norm},
        {"rotary", "Tensor input, Tensor cos, Tensor sin", 1, rotary},
        {"attention",
         "Tensor query, Tensor key, Tensor value, Tensor? attn_mask=None, float dropout_p=0., "
         "bool is_causal=False, float? scale=None",
         4, attention, Chain::plain, attention_by_products},
        {"gated_tanh", "Tensor input", 1, gated_tanh},
        {"pixel_mean", "Tensor input", 1, pixel_mean},
        {"scale_channels", "Tensor input, Tensor factors, Tensor? residual", 3, scale_channels,
         Chain::adds_last}};
    for (const Chain& chain : chains) define_chain(library, chain);

    library.def("dropout(Tensor input, float p) -> Tensor", dropout);
    library.def("_dropout_factors(Tensor like, float p) -> Tensor",
                torch::dispatch(c10::DispatchKey::CPU, dropout_factors_by_aten));
    library.def("for_convolution(Tensor(a) input) -> Tensor(a)", for_convolution);
    return library;
  }();
}

}  // namespace graft::core
