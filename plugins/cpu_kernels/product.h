// Matrix products.
#pragma once

#include "tasks.h"

namespace cpu_kernels {

/// A matrix with any strides.
struct Matrix {
  float* data;
  Index rows;
  Index columns;
  Index row_stride;
  Index column_stride = 1;

  float* row(Index index) const { return data + (index * row_stride); }
  Matrix transposed() const { return {data, columns, rows, column_stride, row_stride}; }
  Matrix block(Range down, Range across) const {
    return {data + (down.begin * row_stride) + (across.begin * column_stride), down.size(), across.size(),
            row_stride, column_stride};
  }
};

/// A contiguous tensor, with its last axis for the columns.
inline Matrix rows_of(const Operand& x) {
  return {x.data, x.count() / x.shape.back(), x.shape.back(), x.shape.back()};
}

/// A matrix in panels of `line` adjacent columns. The default stride makes it plain row-major.
struct Panels {
  float* data = nullptr;
  Index row_stride = 0;
  Index panel_stride = line;

  /// `column` must begin a panel. Absent panels stay absent.
  Panels from(Index row, Index column) const {
    if (data == nullptr) return {};
    return {data + (row * row_stride) + (column / line * panel_stride), row_stride, panel_stride};
  }
};

inline Panels panels_of(const Matrix& matrix) { return {matrix.data, matrix.row_stride}; }

/// c = addend + a·b, for operands that are ready to be streamed through the registers.
struct Product {
  Matrix a;
  Panels b;  ///< It should fit the second-level cache. Its last panel is read in full.
  Panels c;
  Index columns;
  Panels addend;  ///< It may be absent, or c itself.
  /// The product is summed over this many pairs of a and b, which lie these strides apart.
  Index pairs = 1;
  Index a_stride = 0;
  Index b_stride = 0;
  /// What the next product will read. It is fetched, little by little, during this one.
  std::span<const float> upcoming;
};

void compute(const Product& product);

/// A copy that can be a product's b.
Panels packed(const Matrix& matrix, Scratch& scratch);

/// Work that is cheapest during a product, while its operands are in the cache.
struct Extras {
  float* row_sums = nullptr;  ///< Receives the sum of each row of a.
  /// Is called on each block of c when that is complete.
  std::function<void(Range rows, Range columns)> finish;
};

/// c = addend + a·b for any operands, on this thread.
void multiply(const Matrix& a, const Matrix& b, const Panels& c, const Panels& addend = {},
              const Extras& extras = {});

/// The same as tasks for all threads, with the same bits.
class SharedProduct {
 public:
  SharedProduct(const Matrix& a, const Matrix& b, const Panels& c, const Panels& addend = {},
                Extras extras = {});

  Index count() const { return grid_[0].count() * grid_[1].count(); }
  void run(Index task) const;

 private:
  Matrix a_;
  Matrix b_;
  Panels c_;
  Panels addend_;
  Extras extras_;
  std::array<Split, 2> grid_;
};

void multiply_in_parallel(const Matrix& a, const Matrix& b, const Panels& c, const Panels& addend = {},
                          Extras extras = {});

/// Whether these products should take work that saves no arithmetic. They are tuned only for x86-64.
constexpr bool plain_products_pay() { return HWY_ARCH_X86 != 0; }

}  // namespace cpu_kernels
