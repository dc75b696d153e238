// Fetching a product's next operands while the present ones are multiplied.
#pragma once

#include "product/matrix.h"

namespace cpu_kernels {

/// Fetches matrices into the second-level cache, one after the other, in so many even steps.
class Upcoming {
 public:
  Upcoming(std::span<const AnyMatrix> matrices, Index steps) : later_(matrices) {
    Index lines = 0;
    for (const AnyMatrix& matrix : matrices) lines += Rows(matrix).lines();
    each_ = lines == 0 ? 0 : divide_up(lines, steps);
    next_row();
  }

  HWY_INLINE void fetch() {
    // Within a long row, it takes no more instructions than it must.
    Index count = each_;
    for (; count >= 4 && at_ + (4 * line_bytes) < end_; count -= 4, at_ += 4 * line_bytes)
      unrolled<4>([&](auto i) { fetch_line(at_ + (i * line_bytes)); });
    for (; count > 0; --count) {
      fetch_line(at_);
      at_ += line_bytes;
      if (at_ >= end_) next_row();
    }
  }

 private:
  /// Those of a matrix, or its columns if they are what lies side by side. All in bytes.
  struct Rows {
    explicit Rows(const AnyMatrix& matrix) {
      const AnyMatrix own = matrix.column_stride == 1 ? matrix : matrix.transposed();
      if (own.column_stride != 1 || own.columns == 0) return;
      start = reinterpret_cast<intptr_t>(own.data.address());
      length = own.columns * own.data.bytes_each();
      stride = own.row_stride * own.data.bytes_each();
      count = own.rows;
    }
    Index lines() const {
      return count * (divide_up(length, line_bytes) + ((start | stride) % line_bytes == 0 ? 0 : 1));
    }

    Index start = 0;
    Index length = 0;
    Index stride = 0;
    Index count = 0;
  };

  static HWY_INLINE void fetch_line(Index address) {
    __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);  // NOLINT(performance-no-int-to-ptr)
  }

  HWY_INLINE void next_row() {
    for (; now_.count == 0 && !later_.empty(); later_ = later_.subspan(1)) now_ = Rows(later_.front());
    if (now_.count == 0) {
      each_ = 0;
      return;
    }
    at_ = now_.start & -line_bytes;
    end_ = now_.start + now_.length;
    now_.start += now_.stride;
    --now_.count;
  }

  Rows now_{AnyMatrix()};
  std::span<const AnyMatrix> later_;
  Index each_;
  Index at_ = 0;
  Index end_ = 0;
};

}  // namespace cpu_kernels
