#include "conditioner.h"

namespace diffwave {
namespace {

std::vector<Upsampler> make_upsamplers(const Scope& scope, const graft::Shape& factors) {
  std::vector<Upsampler> upsamplers;
  upsamplers.reserve(factors.size());
  for (const int64_t factor : factors) upsamplers.emplace_back(scope / upsamplers.size(), factor);
  return upsamplers;
}

}  // namespace

// Convolution libraries are slow on a single channel. But the `factor` outputs of one frame and band
// depend only on the 3 × 3 inputs around it, so the layer is one matrix product.
Tensor Upsampler::operator()(const Tensor& mel, Pass& pass) const {
  const Tensor taps = pad(affine_.weight(pass), {factor_ - (factor_ / 2), factor_ / 2}).view({9, factor_});
  const auto shifted = [](const Tensor& x, int64_t axis) {
    const int64_t length = x.size(axis) - 2;
    return graft::stack({x.narrow(axis, 2, length), x.narrow(axis, 1, length), x.narrow(axis, 0, length)});
  };
  const Tensor neighbours = shifted(shifted(pad(mel, {1, 1, 1, 1}), -1), -2);
  return addmm(affine_.bias().repeat({factor_}), neighbours.view({9, -1}).t(), taps)
      .leaky_relu_(0.4)
      .view({mel.size(0), mel.size(1), -1});
}

std::optional<Conditioner> Conditioner::of(const Scope& block, const Sizes& sizes, int64_t channels,
                                           Pooling pooling) {
  if (sizes.bands == 0) return std::nullopt;
  return Conditioner(block, sizes, channels, pooling);
}

Conditioner::Conditioner(const Scope& block, const Sizes& sizes, int64_t channels, Pooling pooling)
    : upsamplers_(make_upsamplers(block / "upsample_conv2d", sizes.upsample)),
      projection_(block / "mel_conv.conv", sizes.bands, channels),
      hop_(product(sizes.upsample)),
      pooling_(pooling) {}

Tensor Conditioner::upsample_window(Pass& pass) const {
  // No upsampler looks further than one frame, so the window comes out as it would in the whole clip.
  const Span frames = Span{pass.window.first / hop_, divide_up(pass.window.end, hop_)}
                          .widened(std::ssize(upsamplers_))
                          .inside({0, pass.mel.size(2)});
  Tensor mel = cut(pass.mel, frames);
  for (const Upsampler& upsample : upsamplers_) mel = upsample(mel, pass);
  return cut(mel, pass.window.counted_from(frames.first * hop_));
}

Tensor Conditioner::operator()(Pass& pass) const {
  const int64_t factor = pooling_.factor;
  const Tensor over_window = pass.conditions(this, [&] {
    const Tensor mel = upsample_window(pass);
    if (factor == 1 || pooling_.truncate)
      return projection_(cut(mel, {0, divide_up(mel.size(2), factor)}), pass);
    return projection_(avg_pool1d(mel, {factor}, {factor}, {0}, /*ceil_mode=*/true), pass);
  });
  const Span part = pass.part.counted_from(pass.window.first);
  return cut(over_window, {part.first / factor, divide_up(part.end, factor)});
}

}  // namespace diffwave
