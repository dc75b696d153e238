// The network of the diffusion model. Latents are small, so it works at one scale.
#pragma once

#include <graft/graft.hpp>

namespace latent_diffusion {

using namespace graft;

inline constexpr int64_t norm_groups = 8;

inline nn::Conv2d same_size_conv(const Scope& scope, int64_t in, int64_t out) {
  return {scope, in, out, 3, {.padding = {1}}};
}

/// A residual block whose middle is scaled and shifted by the condition.
struct Block {
  nn::GroupNorm norm1;
  nn::Conv2d conv1;
  nn::GroupNorm norm2;
  nn::Linear modulation;
  nn::Conv2d conv2;

  Block(const Scope& scope, int64_t width)
      : norm1(scope / "norm1", norm_groups, width),
        conv1(same_size_conv(scope / "conv1", width, width)),
        norm2(scope / "norm2", norm_groups, width),
        modulation(scope / "modulation", width, 2 * width),
        conv2(same_size_conv(scope / "conv2", width, width)) {}

  /// x [N, width, H, W], condition [N, width] -> [N, width, H, W]
  Tensor operator()(const Tensor& x, const Tensor& condition) const {
    const std::vector<Tensor> change = modulation(condition).view({x.size(0), -1, 1, 1}).chunk(2, 1);
    const Tensor middle = norm2(conv1(silu(norm1(x))));
    return x + conv2(silu(addcmul(change[0], middle, 1 + change[1])));
  }
};

class Denoiser {
 public:
  Denoiser() = default;
  Denoiser(const Scope& scope, int64_t channels, int64_t labels, int64_t width, int64_t depth)
      : frequencies_(logspace(0, 2, width / 2)),
        time_(scope / "time", width, width),
        label_(scope / "label", labels, width),
        input_(same_size_conv(scope / "input", channels, width)),
        output_(same_size_conv(scope / "output", width, channels)) {
    for (int64_t i = 0; i < depth; ++i) blocks_.emplace_back(scope / "blocks" / i, width);
    output_.weight.zero_();
  }

  /// noisy [N, C, H, W], angles [N], labels [N] (int64) -> velocities [N, C, H, W]
  Tensor operator()(const Tensor& noisy, const Tensor& angles, const Tensor& labels) const {
    const Tensor phases = outer(angles, frequencies_);
    const Tensor condition = silu(time_(cat({sin(phases), cos(phases)}, 1)) + label_(labels));
    Tensor x = input_(noisy);
    for (const Block& block : blocks_) x = block(x, condition);
    return output_(silu(x)).to(DType::f32);
  }

 private:
  Tensor frequencies_;
  nn::Linear time_;
  nn::Embedding label_;
  nn::Conv2d input_;
  std::vector<Block> blocks_;
  nn::Conv2d output_;
};

}  // namespace latent_diffusion
