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

// Convolution libraries are slow on a single output channel. But the `factor` outputs of one frame and band
// depend only on the 3 × 3 inputs around it, so they are the channels of a plain convolution.
Tensor Upsampler::operator()(const Tensor& mel, Span span, Pass& pass) const {
  const Tensor taps = pad(affine_.weight(pass), {factor_ - (factor_ / 2), factor_ / 2})
                          .view({1, 3, 3, factor_})
                          .flip({1, 2})
                          .permute({3, 0, 1, 2})
                          .contiguous();
  const Span frames{span.first / factor_, divide_up(span.end, factor_)};
  const Tensor around = pad(mel, {1 - frames.first, frames.end + 1 - mel.size(2)}).unsqueeze(1);
  static const graft::Op convolution("graft::convolution");
  const Tensor phases =
      convolution.tensor({around, taps, affine_.bias().expand({factor_}).contiguous(), Tensor(),
                          graft::Shape{1}, graft::Shape{1, 0}, graft::Shape{1}, 1, "leaky_relu(0.4)"});
  return cut(phases.permute({0, 2, 3, 1}).flatten(2), span.counted_from(frames.first * factor_));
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
  const Span window = pass.window.counted_from(frames.first * hop_);
  for (const Upsampler& upsample : std::span(upsamplers_).first(upsamplers_.size() - 1))
    mel = upsample(mel, {0, mel.size(2) * upsample.factor()}, pass);
  return upsamplers_.back()(mel, window, pass);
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
