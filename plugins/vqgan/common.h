// The names and small layers that the files of this plugin share.
#pragma once

#include <graft/graft.hpp>

namespace vqgan {

using graft::Context;
using graft::DType;
using graft::InputError;
using graft::Options;
using graft::Range;
using graft::Scope;
using graft::Shape;
using graft::Tensor;
namespace nn = graft::nn;

constexpr Range channel_counts{1, 1 << 16};
constexpr int64_t norm_groups = 32;

/// A convolution with an odd kernel, padded so that it keeps the size.
inline nn::Conv2d same_conv(const Scope& scope, int64_t in, int64_t out, int64_t kernel, bool bias = true) {
  return {scope, in, out, kernel, {.padding = {kernel / 2}, .bias = bias}};
}

/// Refuses a width that GroupNorm cannot cut into its groups.
inline int64_t groupable(int64_t width, const char* key) {
  if (width % norm_groups != 0)
    throw InputError("model.", key, " must be a multiple of ", norm_groups, ", but it is ", width, ".");
  return width;
}

}  // namespace vqgan
