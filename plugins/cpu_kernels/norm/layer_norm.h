// LayerNorm over the rows of a matrix. All matrices here have their columns side by side.
#pragma once

#include "product/product.h"

namespace cpu_kernels {

struct LayerNorm {
  AnyMatrix x;
  const float* gain;
  /// Of each row. `forward` writes them.
  float* mean;
  float* inverse_deviation;

  void forward(const float* shift, double eps, const AnyMatrix& y) const;
  /// of_x = addend + the gradient of x. It may lie where `gradient` does. The addend's data, `of_gain`
  /// and `of_shift` may be null.
  void backward(const AnyMatrix& gradient, const AnyMatrix& addend, const AnyMatrix& of_x, float* of_gain,
                float* of_shift) const;
};

}  // namespace cpu_kernels
