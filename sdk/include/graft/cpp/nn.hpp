// The usual layers, with PyTorch's tensor names and initial values. A layer is a value that shares
// its tensors with its copies. Make it in build(), where its tensors may also be set in place.
#pragma once

#include <graft/cpp/autograd.hpp>
#include <graft/cpp/setup.hpp>

#include <cmath>

namespace graft::nn {

/// A weight and an optional bias.
struct Affine {
  Tensor weight;
  Tensor bias;

 protected:
  /// Both uniform in ±1/√fan_in, where fan_in counts all of the weight's axes but the first.
  void declare_uniform(const Scope& scope, const Shape& shape, int64_t outputs, bool with_bias) {
    const Tensor initial = empty(shape);
    const double bound = 1 / std::sqrt(static_cast<double>(initial[0].numel()));
    weight = scope.parameter("weight", initial.uniform_(-bound, bound));
    if (with_bias) bias = scope.parameter("bias", empty(outputs).uniform_(-bound, bound));
  }
  /// Ones and zeros.
  void declare_identity(const Scope& scope, int64_t width) {
    weight = scope.parameter("weight", ones(width));
    bias = scope.parameter("bias", zeros(width));
  }
};

/// y = x·weightᵀ + bias. [..., in] -> [..., out].
struct Linear : Affine {
  Linear() = default;
  Linear(const Scope& scope, int64_t in, int64_t out, bool with_bias = true) {
    declare_uniform(scope, {out, in}, out, with_bias);
  }
  Tensor operator()(const Tensor& x) const { return linear(x, weight, bias); }
};

/// Each list has one entry for all spatial axes, or one for each.
struct ConvOptions {
  Shape stride = {1};
  Shape padding = {0};
  Shape dilation = {1};
  Shape output_padding = {0};  ///< For transposed convolutions.
  int64_t groups = 1;
  bool bias = true;
};

/// A convolution over `Axes` spatial axes. [N, in, ...] -> [N, out, ...].
/// The weight is [out, in/groups, kernel...], or [in, out/groups, kernel...] if transposed.
template <size_t Axes, bool Transposed>
struct Convolution : Affine {
  ConvOptions options;

  Convolution() = default;
  Convolution(const Scope& scope, int64_t in, int64_t out, Ints kernel, ConvOptions given = {})
      : options(std::move(given)) {
    Shape shape = Transposed ? Shape{in, out / options.groups} : Shape{out, in / options.groups};
    const Shape sizes = kernel.vector();
    for (size_t axis = 0; axis < Axes; ++axis) shape.push_back(sizes.at(sizes.size() == 1 ? 0 : axis));
    declare_uniform(scope, shape, out, options.bias);
  }
  Tensor operator()(const Tensor& x) const {
    const ConvOptions& o = options;
    if constexpr (Transposed) {
      const auto apply = Axes == 1 ? conv_transpose1d : conv_transpose2d;
      return apply(x, weight, bias, o.stride, o.padding, o.output_padding, o.groups, o.dilation);
    } else {
      const auto apply = Axes == 1 ? conv1d : conv2d;
      return apply(x, weight, bias, o.stride, o.padding, o.dilation, o.groups);
    }
  }
};

using Conv1d = Convolution<1, false>;
using Conv2d = Convolution<2, false>;
using ConvTranspose1d = Convolution<1, true>;
using ConvTranspose2d = Convolution<2, true>;

/// Normalises each channel of [N, C, ...]: in training by the micro-batch's statistics, which it
/// also blends into the running ones, and otherwise by those.
struct BatchNorm : Affine {
  Tensor running_mean;
  Tensor running_var;
  Tensor num_batches_tracked;
  double eps = 1e-5;
  double momentum = 0.1;

  BatchNorm() = default;
  BatchNorm(const Scope& scope, int64_t channels) {
    declare_identity(scope, channels);
    running_mean = scope.buffer("running_mean", zeros(channels));
    running_var = scope.buffer("running_var", ones(channels));
    num_batches_tracked = scope.buffer("num_batches_tracked", zeros({}, DType::i64));
  }
  Tensor operator()(const Tensor& x) const {
    if (is_training()) num_batches_tracked.add_(1);
    return batch_norm(x, weight, bias, running_mean, running_var, is_training(), momentum, eps, true);
  }
};

/// Normalises each sample of [N, C, ...] within groups of channels.
struct GroupNorm : Affine {
  int64_t groups = 1;
  double eps = 1e-5;

  GroupNorm() = default;
  GroupNorm(const Scope& scope, int64_t group_count, int64_t channels, double epsilon = 1e-5)
      : groups(group_count), eps(epsilon) {
    declare_identity(scope, channels);
  }
  Tensor operator()(const Tensor& x) const { return group_norm(x, groups, weight, bias, eps); }
};

/// Normalises [..., width] over its last axis.
struct LayerNorm : Affine {
  double eps = 1e-5;

  LayerNorm() = default;
  LayerNorm(const Scope& scope, int64_t width, double epsilon = 1e-5) : eps(epsilon) {
    declare_identity(scope, width);
  }
  Tensor operator()(const Tensor& x) const { return layer_norm(x, weight.size(0), weight, bias, eps); }
};

/// Looks rows up in a table that starts standard normal. int64 [...] -> [..., width].
struct Embedding {
  Tensor weight;

  Embedding() = default;
  Embedding(const Scope& scope, int64_t count, int64_t width)
      : weight(scope.parameter("weight", empty({count, width}).normal_())) {}
  Tensor operator()(const Tensor& indices) const { return embedding(weight, indices); }
};

/// In training, zeroes each element with probability `p` and scales the others by 1/(1 − p).
struct Dropout {
  double p = 0;
  Tensor operator()(const Tensor& x) const { return dropout(x, p, is_training()); }
};

/// max(x, 0)
struct ReLU {
  Tensor operator()(const Tensor& x) const { return relu(x); }
};

/// x where it is positive, slope·x elsewhere.
struct LeakyReLU {
  double slope = 0.01;
  Tensor operator()(const Tensor& x) const { return leaky_relu(x, slope); }
};

/// x·sigmoid(x)
struct SiLU {
  Tensor operator()(const Tensor& x) const { return silu(x); }
};

/// x·Φ(x), in the exact form.
struct GELU {
  Tensor operator()(const Tensor& x) const { return gelu(x); }
};

/// tanh(x)
struct Tanh {
  Tensor operator()(const Tensor& x) const { return tanh(x); }
};

/// Applies layers in turn. `scope / layers.size()` numbers the next one as PyTorch does.
class Sequential {
 public:
  using Layer = std::function<Tensor(const Tensor&)>;

  Sequential() = default;
  Sequential(std::initializer_list<Layer> layers) : layers_(layers) {}

  void add(Layer layer) { layers_.push_back(std::move(layer)); }
  size_t size() const { return layers_.size(); }
  Tensor operator()(Tensor x) const {
    for (const Layer& layer : layers_) x = layer(x);
    return x;
  }

 private:
  std::vector<Layer> layers_;
};

}  // namespace graft::nn
