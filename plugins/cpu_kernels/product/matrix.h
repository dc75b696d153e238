// Matrices in memory, and copies of them in the order that a product wants.
#pragma once

#include "tasks.h"

namespace cpu_kernels {

/// A matrix with any strides.
template <class Pointer>
struct MatrixAt {
  Pointer data;
  Index rows;
  Index columns;
  Index row_stride;
  Index column_stride = 1;

  Pointer row(Index index) const { return data + (index * row_stride); }
  MatrixAt transposed() const { return {data, columns, rows, column_stride, row_stride}; }
  /// An absent matrix stays absent.
  MatrixAt block(Range down, Range across) const {
    if (data == nullptr) return {};
    return {data + ((down.begin * row_stride) + (across.begin * column_stride)), down.size(), across.size(),
            row_stride, column_stride};
  }
  operator MatrixAt<Numbers>() const  // NOLINT(google-explicit-constructor,hicpp-explicit-conversions)
    requires std::is_pointer_v<Pointer>
  {
    return {data, rows, columns, row_stride, column_stride};
  }
};

/// A kernel's own matrices are float32. Those of tensors may be either type.
using Matrix = MatrixAt<float*>;
using AnyMatrix = MatrixAt<Numbers>;

/// One of so many even parts of a matrix's memory.
inline AnyMatrix share_of(const AnyMatrix& matrix, Index share, Index shares) {
  const AnyMatrix all = matrix.column_stride == 1 ? matrix : matrix.transposed();
  return all.block({all.rows * share / shares, all.rows * (share + 1) / shares}, {0, all.columns});
}

/// A contiguous tensor, with its last axis for the columns. That of an absent one has no memory.
inline AnyMatrix rows_of(const Operand& x) {
  if (!x.present()) return {};
  return {x.numbers, x.count() / x.shape.back(), x.shape.back(), x.shape.back()};
}

/// A matrix in panels of `line` adjacent columns. The default stride makes it plain row-major.
template <class Pointer>
struct PanelsAt {
  Pointer data = nullptr;
  Index row_stride = 0;
  Index panel_stride = line;

  /// `column` must begin a panel. Absent panels stay absent.
  PanelsAt from(Index row, Index column) const {
    if (data == nullptr) return {};
    return {data + ((row * row_stride) + (column / line * panel_stride)), row_stride, panel_stride};
  }
  operator PanelsAt<Numbers>() const  // NOLINT(google-explicit-constructor,hicpp-explicit-conversions)
    requires std::is_pointer_v<Pointer>
  {
    return {data, row_stride, panel_stride};
  }
};

using Panels = PanelsAt<float*>;
using AnyPanels = PanelsAt<Numbers>;

template <class Pointer>
PanelsAt<Pointer> panels_of(const MatrixAt<Pointer>& matrix) {
  return {matrix.data, matrix.row_stride};
}

/// For those that are known to be float32.
inline Matrix floats_of(const AnyMatrix& any) {
  return {any.data.floats(), any.rows, any.columns, any.row_stride, any.column_stride};
}
inline Panels floats_of(const AnyPanels& any) {
  return {any.data.floats(), any.row_stride, any.panel_stride};
}

/// Where to sum up what `result` is to hold: itself if it is float32, or else `scratch`.
Matrix room_for(const AnyMatrix& result, Scratch& scratch);

/// Itself, or else a copy in `scratch`.
Matrix in_float32(const AnyMatrix& matrix, Scratch& scratch);

/// `to` has its columns side by side. It does nothing if they are the same.
void copy_matrix(const AnyMatrix& to, const AnyMatrix& from);

constexpr Index panel_vectors = line / lanes;

/// Fills the last panel up with zeros.
void pack(const Matrix& from, const Panels& to);

/// A copy that can be a product's b.
Panels packed(const Matrix& matrix, Scratch& scratch);

/// Both have their columns side by side.
void transpose(const Matrix& from, const Matrix& to);

}  // namespace cpu_kernels
