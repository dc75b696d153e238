#include "product/product.h"

#include "product/blocks.h"

namespace cpu_kernels {
namespace {

/// Whether a block of b is whole cache lines that spread evenly over the sets, so that packing gains nothing.
bool serves_in_place(const Matrix& b) {
  const auto offset = static_cast<Index>(reinterpret_cast<uintptr_t>(b.data) / sizeof(float));
  if (!wide_vectors || b.column_stride != 1 || (offset | b.row_stride | b.columns) % line != 0) return false;
  return (b.row_stride & -b.row_stride) <= b.columns / 2 || b.row_stride == b.columns;
}

/// The block of c in the columns `j`, over the depths `k`.
void multiply_float_block(const Multiplication& product, const Cuts& cuts, Index k, Index j) {
  const auto& [rows, depths, columns] = cuts;
  const Extras& extras = product.extras;
  thread_local Scratch for_a;
  thread_local Scratch for_b;
  const Index depth = depths[k].size();
  const Matrix block = floats_of(product.b).block(depths[k], columns[j]);
  const Panels right = serves_in_place(block) ? panels_of(block) : packed(block, for_b);
  if (extras.column_sums != nullptr)
    sum_columns(right, depth, columns[j].size(), extras.column_sums + columns[j].begin, k > 0);
  for (Index i = 0; i < rows.count(); ++i) {
    Matrix left = floats_of(product.a).block(rows[i], depths[k]);
    if (left.column_stride != 1) {
      const Panels copy{for_a.reserve(left.rows * skewed(depth)), skewed(depth)};
      pack(left, copy);
      left = {copy.data, left.rows, depth, copy.row_stride};
    }
    if (j == 0 && extras.row_sums != nullptr) sum_rows(left, extras.row_sums + rows[i].begin, k > 0);
    const Panels target = floats_of(product.c).from(rows[i].begin, columns[j].begin);
    compute({.a = left,
             .b = right,
             .c = target,
             .columns = columns[j].size(),
             .addend = k == 0 ? floats_of(product.addend).from(rows[i].begin, columns[j].begin) : target,
             .upcoming = wide_vectors ? cuts.upcoming(product, i, k, j) : std::span<const AnyMatrix>()});
    if (k + 1 == depths.count() && extras.finish) extras.finish.body(rows[i], columns[j]);
  }
}

void multiply_floats(const Multiplication& product) {
  const Index height = product.a.rows;
  const auto [packs_a, depths, columns] = Blocks(product.a, product.b.columns);
  const bool has_bands = wide_vectors || packs_a || product.extras.finish;
  const Cuts cuts{Split::at_most({0, height}, has_bands ? 48 : height + row_unit, row_unit), depths, columns};
  for (Index j = 0; j < columns.count(); ++j) {
    for (Index k = 0; k < depths.count(); ++k) multiply_float_block(product, cuts, k, j);
  }
}

}  // namespace

HWY_FLATTEN void sum_columns(const AnyPanels& panels, Index rows, Index columns, float* sums, bool add) {
  for_vectors(columns, [&](Index j, Index n) {
    const Numbers column = panels.from(0, j / line * line).data + (j % line);
    Vec total = splat(0);
    for (Index i = 0; i < rows; ++i) total += load(column + (i * panels.row_stride), n);
    store(sums + j, add ? total + load(sums + j, n) : total, n);
  });
}

void sum_rows(const AnyMatrix& matrix, float* sums, bool add) {
  if (matrix.column_stride != 1) {
    sum_columns(panels_of(matrix.transposed()), matrix.columns, matrix.rows, sums, add);
    return;
  }
  for (Index i = 0; i < matrix.rows; ++i)
    sums[i] = (add ? sums[i] : 0) + static_cast<float>(sum(matrix.row(i), matrix.columns));
}

void multiply(const Multiplication& product) {
  if (wide_vectors && product.rounds()) {
    multiply_rounded(product);
  } else {
    multiply_floats(product);
  }
}

}  // namespace cpu_kernels
