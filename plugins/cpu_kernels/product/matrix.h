// Matrices in memory, and copies of them in the order that a product wants.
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

constexpr Index panel_vectors = line / lanes;

/// Fills the last panel up with zeros.
void pack(const Matrix& from, const Panels& to);

/// A copy that can be a product's b.
Panels packed(const Matrix& matrix, Scratch& scratch);

/// Both have their columns side by side.
void transpose(const Matrix& from, const Matrix& to);

}  // namespace cpu_kernels
