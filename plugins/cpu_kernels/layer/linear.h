// A linear layer as matrix products.
#pragma once

#include "product/product.h"

namespace cpu_kernels {

struct Linear {
  Matrix weight;  ///< [outputs, inputs]
  float* bias;    ///< It may be null.
  bool is_mixed;

  Multiplication forward(const AnyMatrix& x, const AnyMatrix& y, Finish finish = {}) const {
    return {x, weight.transposed(), panels_of(y), {bias, 0}, {.finish = std::move(finish)}, is_mixed};
  }
  Multiplication to_input(const AnyMatrix& of_y, const AnyMatrix& of_x, Finish finish = {}) const {
    return {of_y, weight, panels_of(of_x), {}, {.finish = std::move(finish)}, is_mixed};
  }
  /// This layer holds gradients, and receives those for `x` and `of_y`. Without memory for the weight's, it
  /// does nothing.
  Multiplication from(const AnyMatrix& x, const AnyMatrix& of_y) const {
    if (weight.column_stride == 1)
      return {of_y.transposed(), x, panels_of(weight), {}, {.row_sums = bias}, is_mixed};
    return {x.transposed(), of_y, panels_of(weight.transposed()), {}, {.column_sums = bias}, is_mixed};
  }
};

}  // namespace cpu_kernels
