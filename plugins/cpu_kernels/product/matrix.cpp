#include "product/matrix.h"

#include "columns.h"

namespace cpu_kernels {
namespace {

float* element(const Panels& panels, Index row, Index column) {
  return panels.data + (row * panels.row_stride) + (column / line * panels.panel_stride) + (column % line);
}

/// The columns from `first` on, which begins a vector, one number at a time.
void pack_elements(const Matrix from, const Panels to, Index first) {
  for (Index j = std::max(first, from.columns / lanes * lanes); j < round_up(from.columns, line);
       j += lanes) {
    float* target = element(to, 0, j);
    for (Index i = 0; i < from.rows; ++i) store(target + (i * to.row_stride), splat(0));
  }
  for (Index j = first; j < from.columns; ++j) {
    const float* source = from.data + (j * from.column_stride);
    float* target = element(to, 0, j);
    for (Index i = 0; i < from.rows; ++i) target[i * to.row_stride] = source[i * from.row_stride];
  }
}

HWY_FLATTEN void pack_rows(const Matrix from, const Panels to) {
  for (Index i = 0; i < from.rows; ++i) {
    const float* row = from.data + (i * from.row_stride);
    float* panel = to.data + (i * to.row_stride);
    for (Index j = 0; j < from.columns; j += line, panel += to.panel_stride) {
      prefetch(row, (4 * from.row_stride) + j);
      unrolled<panel_vectors>([&](auto v) {
        store(panel + (v * lanes), load(row + j + (v * lanes), from.columns - j - (v * lanes)));
      });
    }
  }
}

HWY_FLATTEN void pack_columns(const Matrix from, const Panels to) {
  const Index columns = from.rows < 4 ? 0 : from.columns / lanes * lanes;
  for (Index j = 0; j < columns; j += lanes) {
    const float* source = from.data + (j * from.column_stride);
    float* target = element(to, 0, j);
    const auto fetch_ahead = [&](Index i) {
      unrolled<lanes>(
          [&](auto k) { prefetch<wide_vectors ? 2 : 3>(source, ((lanes + k) * from.column_stride) + i); });
    };
    Index next = 0;
    for (; squares_pay && next + lanes <= from.rows; next += lanes) {
      const Square square = load_square(source + next, from.column_stride);
      fetch_ahead(next);
      unrolled<lanes>([&](auto k) { store(target + ((next + k) * to.row_stride), square[k]); });
    }
    for (; next < from.rows; next += 4) {
      const Index i = std::min(next, from.rows - 4);
      if (next % line == 0) fetch_ahead(i);
      const Columns four = load_columns(source + i, from.column_stride);
      unrolled<4>([&](auto k) { store(target + ((i + k) * to.row_stride), four[k]); });
    }
  }
  pack_elements(from, to, columns);
}

}  // namespace

Matrix room_for(const AnyMatrix& result, Scratch& scratch) {
  if (!result.data.is_narrow()) return floats_of(result);
  const Index stride = skewed(result.columns);
  return {scratch.reserve(result.rows * stride), result.rows, result.columns, stride};
}

void copy_matrix(const AnyMatrix& to, const AnyMatrix& from) {
  for (Index i = 0; to.data != from.data && i < from.rows; ++i) {
    if (from.column_stride == 1) {
      copy(to.row(i), from.row(i), from.columns);
    } else {
      for (Index j = 0; j < from.columns; ++j) to.row(i).set(j, from.row(i)[j * from.column_stride]);
    }
  }
}

Matrix in_float32(const AnyMatrix& matrix, Scratch& scratch) {
  const Matrix room = room_for(matrix, scratch);
  copy_matrix(room, matrix);
  return room;
}

void pack(const Matrix& from, const Panels& to) {
  if (from.column_stride == 1) {
    pack_rows(from, to);
  } else if (from.row_stride == 1) {
    pack_columns(from, to);
  } else {
    pack_elements(from, to, 0);
  }
}

Panels packed(const Matrix& matrix, Scratch& scratch) {
  const Index panel = skewed(matrix.rows * line);
  const Panels copy{scratch.reserve(panel * divide_up(matrix.columns, line)), line, panel};
  pack(matrix, copy);
  return copy;
}

HWY_FLATTEN void transpose(const Matrix& from, const Matrix& to) {
  // Vectors go along whichever axis is the longer.
  const bool is_tall = from.rows >= from.columns;
  const Index length = is_tall ? from.rows : from.columns;
  const Index width = is_tall ? from.columns : from.rows;
  const Index whole = width < 4 ? 0 : length / lanes * lanes;
  for (Index i = 0; i < whole; i += lanes) {
    for (Index next = 0; next < width; next += 4) {
      const Index j = std::min(next, width - 4);
      Columns four;
      if (is_tall) {
        four = load_columns(from.row(i) + j, from.row_stride);
        unrolled<4>([&](auto k) { store(to.row(j + k) + i, four[k]); });
      } else {
        unrolled<4>([&](auto k) { four[k] = load(from.row(j + k) + i); });
        store_columns(to.row(i) + j, to.row_stride, four, false);
      }
    }
  }
  for (Index i = is_tall ? whole : 0; i < from.rows; ++i) {
    for (Index j = is_tall ? 0 : whole; j < from.columns; ++j) to.row(j)[i] = from.row(i)[j];
  }
}

}  // namespace cpu_kernels
