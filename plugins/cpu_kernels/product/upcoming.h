// Fetching a product's next operand while the present one is multiplied.
#pragma once

#include "product/matrix.h"

namespace cpu_kernels {

/// Fetches a matrix into the second-level cache, in so many even steps.
class Upcoming {
 public:
  Upcoming(const AnyMatrix& matrix, Index steps)
      : left_(matrix.column_stride == 1 ? matrix : matrix.transposed()),
        per_line_(static_cast<Index>(line * sizeof(float)) / matrix.data.bytes_each()),
        each_(divide_up(left_.rows * divide_up(left_.columns, per_line_), steps)) {}

  HWY_INLINE void fetch() {
    for (Index count = each_; count > 0 && row_ < left_.rows; --count) {
      prefetch<2>(left_.data, (row_ * left_.row_stride) + column_);
      column_ += per_line_;
      if (column_ >= left_.columns) {
        column_ = 0;
        ++row_;
      }
    }
  }

 private:
  AnyMatrix left_;
  Index per_line_;
  Index each_;
  Index row_ = 0;
  Index column_ = 0;
};

}  // namespace cpu_kernels
