#include "ops/deterministic.h"

#include <ATen/ops/_adaptive_avg_pool2d.h>
#include <ATen/ops/_upsample_bicubic2d_aa.h>
#include <ATen/ops/_upsample_bilinear2d_aa.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/eye.h>
#include <ATen/ops/pad.h>
#include <ATen/ops/upsample_bicubic2d.h>
#include <ATen/ops/upsample_bilinear2d.h>
#include <torch/library.h>

#include "ops/kernels.h"
#include "tensor/tensor.h"

namespace graft::core {
namespace {

/// Resizing and averaging are linear along each axis. So resizing the rows of the identity gives their
/// matrix, and the gradient is a product with it. `resize_rows` also gets the axis that the rows stand for: 0
/// or 1.
Tensor through_matrices(const Tensor& gradient, at::IntArrayRef input_shape,
                        const std::function<Tensor(const Tensor&, at::IntArrayRef, int64_t)>& resize_rows) {
  const Tensor wide = gradient.to(c10::promoteTypes(gradient.scalar_type(), at::kFloat));
  const auto matrix = [&](int64_t axis) {
    const int64_t length = *(input_shape.end() - 2 + axis);
    const Tensor identity = at::eye(length, wide.options()).view({1, 1, length, length});
    return resize_rows(identity, {length, gradient.size(axis - 2)}, axis).reshape({length, -1});
  };
  return matrix(0).matmul(wide.matmul(matrix(1).t())).to(gradient.scalar_type());
}

using Scale = std::optional<double>;

template <Tensor (*resize)(const Tensor&, at::IntArrayRef, bool, Scale, Scale)>
Tensor resize_backward(const Tensor& gradient, at::IntArrayRef /*size*/, at::IntArrayRef input_shape,
                       bool align_corners, Scale height_scale, Scale width_scale) {
  return through_matrices(
      gradient, input_shape, [&](const Tensor& identity, at::IntArrayRef size, int64_t axis) {
        return resize(identity, size, align_corners, std::nullopt, axis == 0 ? height_scale : width_scale);
      });
}

Tensor average_pool_backward(const Tensor& gradient, const Tensor& input) {
  return through_matrices(gradient, input.sizes(),
                          [](const Tensor& identity, at::IntArrayRef size, int64_t /*axis*/) {
                            return at::_adaptive_avg_pool2d(identity, size);
                          });
}

// scatter_add_ and index_add_ sort their indices when they must repeat.
Tensor max_pool_backward(const Tensor& gradient, const Tensor& input, const Tensor& indices) {
  Tensor sums = gradient.new_zeros(input.sizes());
  sums.flatten(-2).scatter_add_(-1, indices.flatten(-2), gradient.flatten(-2));
  return sums;
}

template <bool reflects>
Tensor pad_backward(const Tensor& gradient, const Tensor& input, at::IntArrayRef padding) {
  Tensor sums = gradient;
  for (size_t pair = 0; pair < padding.size() / 2; ++pair) {
    const int64_t axis = input.dim() - 1 - static_cast<int64_t>(pair);
    const Tensor places = at::arange(input.size(axis), input.options().dtype(at::kDouble)).unsqueeze(0);
    const Tensor sources = at::pad(places, padding.slice(2 * pair, 2), reflects ? "reflect" : "replicate");
    at::DimVector shape(sums.sizes());
    shape[axis] = input.size(axis);
    sums = sums.new_zeros(shape).index_add_(axis, sources.flatten().to(at::kLong), sums);
  }
  return sums;
}

}  // namespace

void use_deterministic_backward() {
  static const torch::Library replaced = [] {
    const QuietOverrides quiet;
    torch::Library library(torch::Library::IMPL, "aten", c10::DispatchKey::CUDA, __FILE__, __LINE__);
    library.impl("upsample_bilinear2d_backward", resize_backward<at::upsample_bilinear2d>);
    library.impl("upsample_bicubic2d_backward", resize_backward<at::upsample_bicubic2d>);
    library.impl("_upsample_bilinear2d_aa_backward", resize_backward<at::_upsample_bilinear2d_aa>);
    library.impl("_upsample_bicubic2d_aa_backward", resize_backward<at::_upsample_bicubic2d_aa>);
    library.impl("_adaptive_avg_pool2d_backward", average_pool_backward);
    library.impl("adaptive_max_pool2d_backward", max_pool_backward);
    for (const char* name :
         {"reflection_pad1d_backward", "reflection_pad2d_backward", "reflection_pad3d_backward"})
      library.impl(name, pad_backward<true>);
    for (const char* name :
         {"replication_pad1d_backward", "replication_pad2d_backward", "replication_pad3d_backward"})
      library.impl(name, pad_backward<false>);
    return library;
  }();
}

}  // namespace graft::core
