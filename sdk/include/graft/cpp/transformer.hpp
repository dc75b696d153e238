// The pre-norm Transformer, under timm's tensor names. All its layers map [B, T, width] to the same shape.
#pragma once

#include <graft/cpp/context.hpp>
#include <graft/cpp/nn.hpp>
#include <graft/cpp/region.hpp>

namespace graft::nn {

/// Weights N(0, 0.02²) and zero biases.
inline void normal_init(const Affine& layer) {
  layer.weight.normal_(0, 0.02);
  if (layer.bias.defined()) layer.bias.zero_();
}

/// Weights uniform in ±√(6 / (in + out)), as a matrix of `out` rows, and zero biases.
inline void xavier_init(const Affine& layer) {
  const double bound = std::sqrt(6 / static_cast<double>(layer.weight.size(0) + layer.weight[0].numel()));
  layer.weight.uniform_(-bound, bound);
  if (layer.bias.defined()) layer.bias.zero_();
}

struct TransformerOptions {
  int64_t width = 768;
  int64_t depth = 12;
  int64_t heads = 12;    ///< They must divide the width.
  double mlp_ratio = 4;  ///< The MLP's hidden width over the width.
  double norm_eps = 1e-6;
  bool causal = false;   ///< A token sees only itself and those before it.
  double dropout = 0;    ///< After the attention's projection and after both layers of the MLP.
  double drop_path = 0;  ///< How often the last block skips a branch; it falls evenly to 0 at the first.
  double layer_decay =
      1;  ///< The last block's learning rate is multiplied by this, the one before twice, ...
  void (*init)(const Affine&) = normal_init;

  Linear linear(const Scope& scope, int64_t in, int64_t out) const {
    Linear layer(scope, in, out);
    init(layer);
    return layer;
  }
};

/// proj(softmax(q·kᵀ/√d)·v) over heads of width d, by the fused operator.
struct SelfAttention {
  Linear qkv;
  Linear proj;
  int64_t heads;
  bool causal;

  SelfAttention(const Scope& scope, const TransformerOptions& options)
      : qkv(options.linear(scope / "qkv", options.width, 3 * options.width)),
        proj(options.linear(scope / "proj", options.width, options.width)),
        heads(options.heads),
        causal(options.causal) {
    if (heads < 1 || options.width % heads != 0)
      throw InputError(heads, " attention heads do not divide the width ", options.width, ".");
  }
  Tensor operator()(const Tensor& x) const {
    // Split before transposing, so that backward stacks the gradients straight into qkv's layout.
    std::vector<Tensor> parts = qkv(x).unflatten(2, {3, heads, -1}).unbind(2);
    for (Tensor& part : parts) part = part.transpose(1, 2);
    const Tensor mixed = scaled_dot_product_attention(parts[0], parts[1], parts[2], {}, 0, causal);
    return proj(mixed.transpose(1, 2).flatten(2));
  }
};

/// x + attn(norm1(x)), and then x + fc2(GELU(fc1(norm2(x)))), as the host's fused operator.
class TransformerBlock {
 public:
  TransformerBlock(const Scope& scope, const TransformerOptions& options) : options_(options) {
    const auto add = [&](const Affine& layer) {
      weights_.insert(weights_.end(), {layer.weight, layer.bias});
    };
    // Rounded down, but not for the error in a ratio such as 48/11.
    const auto hidden = std::max<int64_t>(
        1, static_cast<int64_t>((static_cast<double>(options.width) * options.mlp_ratio) + 1e-6));
    add(LayerNorm(scope / "norm1", options.width));
    const SelfAttention attention(scope / "attn", options);
    add(attention.qkv);
    add(attention.proj);
    add(LayerNorm(scope / "norm2", options.width));
    add(options.linear(scope / "mlp" / "fc1", options.width, hidden));
    add(options.linear(scope / "mlp" / "fc2", hidden, options.width));
  }

  /// `gates` [B, 2], if given, multiply each sample's two branches.
  Tensor operator()(const Tensor& x, const Tensor& gates = {}) const {
    static const Op block("graft::transformer_block");
    return block.tensor({x, Tensors(weights_), options_.heads, options_.norm_eps, options_.causal, gates,
                         is_training() ? options_.dropout : 0.0});
  }

 private:
  TransformerOptions options_;
  std::vector<Tensor> weights_;
};

/// `depth` blocks, numbered from 0 below the scope. The final norm is the caller's. Since ABI 1.1, each
/// block is a region.
class Transformer {
 public:
  Transformer() = default;
  Transformer(const Scope& scope, const TransformerOptions& options) : drop_path_(options.drop_path) {
    blocks_.reserve(static_cast<size_t>(options.depth));
    for (int64_t i = 0; i < options.depth; ++i) {
      blocks_.emplace_back((scope / i).with_rate_scale(std::pow(options.layer_decay, options.depth - i)),
                           options);
    }
  }

  /// Without drop-path.
  Tensor operator()(Tensor x) const {
    for (const TransformerBlock& block : blocks_) x = run(block, x, {});
    return x;
  }
  /// With drop-path in training. It comes from the named draw, [B, depth, 2], so that the split into
  /// micro-batches and ranks changes nothing.
  Tensor operator()(Tensor x, const Context& context, const char* draw = "drop_path") const {
    const int64_t depth = std::ssize(blocks_);
    if (!is_training() || drop_path_ == 0) return (*this)(std::move(x));
    const Tensor rates = linspace(0, drop_path_, depth).unsqueeze(1);
    const Tensor gates = (context.uniform(draw, {x.size(0), depth, 2}) >= rates) / (1 - rates);
    for (int64_t i = 0; const TransformerBlock& block : blocks_) x = run(block, x, gates.select(1, i++));
    return x;
  }

 private:
  static Tensor run(const TransformerBlock& block, const Tensor& x, const Tensor& gates) {
#if GRAFT_ABI_MINOR >= 1
    return region([block, gates](const Tensor& input) { return block(input, gates); }, x);
#else
    return block(x, gates);
#endif
  }

  std::vector<TransformerBlock> blocks_;
  double drop_path_ = 0;
};

}  // namespace graft::nn
