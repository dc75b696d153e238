// The layers that both backbones use, under the tensor names of albertfgu/diffwave-sashimi.
#pragma once

#include "backbone.h"

namespace diffwave {

/// A bias, and a weight whose row o is g[o]·v[o]/‖v[o]‖. It starts as PyTorch's plain layers do.
class NormedWeight {
 public:
  NormedWeight(const Scope& scope, const graft::Shape& shape);
  Tensor weight(Pass& pass) const;
  const Tensor& bias() const { return bias_; }

 private:
  Tensor bias_;
  Tensor g_;
  Tensor v_;
};

/// A weight-normalised convolution that looks both ways. [N, in, L] -> [N, out, L].
class NormedConv {
 public:
  NormedConv(const Scope& scope, int64_t in, int64_t out, int64_t kernel = 1, int64_t dilation = 1)
      : affine_(scope, {out, in, kernel}), dilation_(dilation), reach_(dilation * (kernel / 2)) {}
  /// It adds `residual`, if that is defined.
  Tensor operator()(const Tensor& x, Pass& pass, const Tensor& residual = {}) const;
  int64_t reach() const { return reach_; }

 private:
  NormedWeight affine_;
  int64_t dilation_;
  int64_t reach_;
};

/// Sinusoids of the diffusion step, through two layers. [N] -> [N, widths[2]].
class StepEmbedding {
 public:
  StepEmbedding(const Scope& scope, const graft::Shape& widths);
  Tensor operator()(const Tensor& steps) const;

 private:
  Tensor frequencies_;
  nn::Linear first_;
  nn::Linear second_;
};

/// [N, 1, L] -> [N, width, L]
class Stem {
 public:
  Stem(const Scope& root, int64_t width) : conv_(root / "init_conv.0.conv", 1, width) {}
  Tensor operator()(const Tensor& audio, Pass& pass) const { return relu(conv_(audio, pass)); }

 private:
  NormedConv conv_;
};

/// [N, width, L] -> [N, 1, L], which is 0 until it is trained.
class Head {
 public:
  Head(const Scope& root, int64_t width);
  Tensor operator()(const Tensor& x, Pass& pass) const { return output_(relu(hidden_(x, pass))); }

 private:
  NormedConv hidden_;
  nn::Conv1d output_;
};

}  // namespace diffwave
