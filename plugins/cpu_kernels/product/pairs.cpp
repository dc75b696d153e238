#include "product/pairs.h"

namespace cpu_kernels {
namespace {

using AllHalves = hn::Repartition<Bfloat16, Floats>;
using HalvesVec = hn::Vec<AllHalves>;

HWY_INLINE HalvesVec joined(const float* low, Index low_count, const float* high, Index high_count) {
#if HWY_TARGET == HWY_AVX3
  HalvesVec both;
  asm volatile("vcvtne2ps2bf16 %1, %2, %0"
               : "=v"(both.raw)
               : "v"(load(low, low_count).raw), "v"(load(high, high_count).raw));
  return both;
#else
  return hn::Combine(AllHalves(), to_halves(load(high, high_count)), to_halves(load(low, low_count)));
#endif
}

HWY_INLINE HalvesVec joined(const Bfloat16* low, Index low_count, const Bfloat16* high, Index high_count) {
  return hn::Combine(AllHalves(), load_halves(high, high_count), load_halves(low, low_count));
}

/// For a matrix whose columns lie side by side, and are paired. It writes whole vectors.
HWY_FLATTEN Matrix pair_columns(const AnyMatrix from, Scratch& scratch) {
  const Index pairs = divide_up(from.columns, 2);
  const Matrix to{scratch.reserve(from.rows * skewed(pairs)), from.rows, pairs, skewed(pairs)};
  from.data.visit([&](const auto* row) {
    for (Index i = 0; i < from.rows; ++i, row += from.row_stride) {
      const auto pair = [&](Index j, Index n) {
        prefetch(row, (2 * from.row_stride) + j);
        if (sizeof *row == sizeof(float)) prefetch(row, (2 * from.row_stride) + j + lanes);
        store(to.row(i) + (j / 2), hn::BitCast(Floats(), joined(row + j, n, row + j + lanes, n - lanes)));
      };
      Index j = 0;
      for (; j + (2 * lanes) <= from.columns; j += 2 * lanes) pair(j, 2 * lanes);
      if (j < from.columns) pair(j, from.columns - j);
    }
  });
  return to;
}

/// For one whose columns lie side by side, and whose rows are paired.
HWY_FLATTEN void pair_rows(const AnyMatrix from, const Panels to) {
  const HalvesVec places = hn::Iota(AllHalves(), 0);
  const auto zipped =
      hn::IndicesFromVec(AllHalves(), hn::ShiftRight<1>(places) +
                                          ((places & hn::Set(AllHalves(), 1)) * hn::Set(AllHalves(), lanes)));
  from.data.visit([&](const auto* row) {
    for (Index i = 0; i < from.rows; i += 2, row += 2 * from.row_stride) {
      const Index to_next = i + 1 < from.rows ? from.row_stride : 0;
      float* pairs = to.data + (i / 2 * to.row_stride);
      for_vectors(from.columns, [&](Index j, Index n) {
        unrolled<2>([&](auto k) { prefetch(row, ((6 + k) * from.row_stride) + j); });
        const HalvesVec both = joined(row + j, n, row + to_next + j, i + 1 < from.rows ? n : 0);
        store(pairs + (j / line * to.panel_stride),
              hn::BitCast(Floats(), hn::TableLookupLanes(both, zipped)));
      });
    }
  });
}

/// A copy, if neither its rows nor its columns lie side by side.
AnyMatrix without_gaps(const AnyMatrix& matrix) {
  if (matrix.row_stride == 1 || matrix.column_stride == 1) return matrix;
  thread_local Scratch scratch;
  const Matrix dense{scratch.reserve(matrix.rows * matrix.columns), matrix.rows, matrix.columns,
                     matrix.columns};
  copy_matrix(dense, matrix);
  return dense;
}

/// For a matrix whose columns lie side by side.
Matrix with_paired_columns(const AnyMatrix& matrix, Scratch& scratch) {
  const bool is_paired = matrix.data.is_narrow() && matrix.columns % 2 == 0 && matrix.row_stride % 2 == 0 &&
                         reinterpret_cast<intptr_t>(matrix.data.address()) % alignof(float) == 0;
  if (is_paired) return {matrix.data.floats(), matrix.rows, matrix.columns / 2, matrix.row_stride / 2};
  return pair_columns(matrix, scratch);
}

}  // namespace

Matrix paired_rows(const AnyMatrix& given, Scratch& scratch) {
  const AnyMatrix a = without_gaps(given);
  if (a.column_stride == 1) return with_paired_columns(a, scratch);
  const Index pairs = divide_up(a.columns, 2);
  const Panels to{scratch.reserve(pairs * skewed(a.rows)), skewed(a.rows)};
  pair_rows(a.transposed(), to);
  return {to.data, a.rows, pairs, 1, to.row_stride};
}

Panels paired_panels(const AnyMatrix& given, Scratch& scratch) {
  const AnyMatrix b = without_gaps(given);
  const Index panel = skewed(divide_up(b.rows, 2) * line);
  const Panels to{scratch.reserve(panel * divide_up(b.columns, line)), line, panel};
  if (b.column_stride == 1) {
    pair_rows(b, to);
    return to;
  }
  thread_local Scratch for_panel;
  for (Index j = 0; j < b.columns; j += line) {
    const AnyMatrix columns = b.block({0, b.rows}, {j, std::min(j + line, b.columns)}).transposed();
    pack(with_paired_columns(columns, for_panel).transposed(), to.from(0, j));
  }
  return to;
}

}  // namespace cpu_kernels
