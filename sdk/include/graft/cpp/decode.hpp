// The host's decoders of pictures and sound, for sources. abi/host.h has the rules. Since ABI 1.1.
#pragma once

#include <graft/cpp/tensor.hpp>

#if GRAFT_ABI_MINOR >= 1

namespace graft {

/// A file's content -> uint8 [C, H, W]. `name` is for the InputError that a damaged file gives.
inline Tensor decode_image(std::string_view bytes, const std::string& name) {
  graft_tensor* pixels = nullptr;
  detail::check(host().image_decode(bytes.data(), bytes.size(), name.c_str(), &pixels));
  return Tensor::adopt(pixels);
}

/// A file's content -> int64 [C, H, W] of the numbers that it stores: a palette's indices, say.
inline Tensor decode_mask(std::string_view bytes, const std::string& name) {
  graft_tensor* values = nullptr;
  detail::check(host().mask_decode(bytes.data(), bytes.size(), name.c_str(), &values));
  return Tensor::adopt(values);
}

struct Sound {
  Tensor samples;  ///< float32 [T]
  int64_t rate;
};

/// Resamples to `rate`, unless that is 0.
inline Sound decode_audio(std::string_view bytes, const std::string& name, int64_t rate = 0) {
  graft_tensor* samples = nullptr;
  detail::check(host().audio_decode(bytes.data(), bytes.size(), name.c_str(), &rate, &samples));
  return {Tensor::adopt(samples), rate};
}

}  // namespace graft

#endif
