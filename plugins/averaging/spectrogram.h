// Log-mel spectrograms as the one-channel images that the network takes.
#pragma once

#include <graft/cpp/vit.hpp>

namespace averaging {

/// mel [B, bands, F] -> [B, 1, size.rows, size.columns]. Each clip keeps its first frames, is brought to
/// mean 0 and variance 1 over those, and is padded with zeros. `lengths` [B], if given, count each clip's
/// own frames, so that the batch's padding has no effect.
inline graft::Tensor spectrogram_image(const graft::Tensor& mel, const graft::Tensor& lengths,
                                       graft::vit::Extent size) {
  using graft::Tensor;
  const Tensor x = pad(mel, {0, size.columns - mel.size(2)});
  const Tensor frames = graft::arange(size.columns);
  const Tensor is_own = lengths.defined() ? frames < lengths.view({-1, 1, 1}) : frames < mel.size(2);
  const Tensor own = is_own.type_as(x).expand_as(x);
  const Tensor count = own.sum({1, 2}, true).clamp_min(1);
  const Tensor centred = (x - ((x * own).sum({1, 2}, true) / count)) * own;
  const Tensor variance = centred.square().sum({1, 2}, true) / count;
  return pad(centred * rsqrt(variance + 1e-5), {0, 0, 0, size.rows - x.size(1)}).unsqueeze(1);
}

}  // namespace averaging
