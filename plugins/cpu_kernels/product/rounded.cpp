// Products whose operands are rounded to bfloat16 as they are packed, so that none is ever cast as a whole.
#include "product/blocks.h"
#include "product/pairs.h"
#include "product/product.h"

namespace cpu_kernels {
namespace {

/// The numbers in a block of b, which take half of the second-level cache.
constexpr Index paired_room = 256 << 10;

/// This block of c, over all the depths.
void multiply_block(const Multiplication& product, const Split& depths, Range down, const Split& columns,
                    Index j) {
  const Range across = columns[j];
  const auto& [a, b, c, addend, extras, is_mixed] = product;
  thread_local std::array<Scratch, 3> scratch;
  const AnyPanels result = c.from(down.begin, across.begin);
  // Sums are rounded only when they are complete.
  const AnyPanels sums =
      depths.count() > 1
          ? panels_of(room_for({result.data, down.size(), across.size(), c.row_stride}, scratch[0]))
          : Panels();
  const Split rows = Split::at_most(down, a.column_stride == 1 ? 48 : 96, tile_rows);
  for (Index k = 0; k < depths.count(); ++k) {
    const bool is_last = k + 1 == depths.count();
    const Panels right = paired_panels(b.block(depths[k], across), scratch[1]);
    if (extras.column_sums != nullptr && down.begin == 0) {
      sum_columns(panels_of(b.block(depths[k], across)), depths[k].size(), across.size(),
                  extras.column_sums + across.begin, k > 0);
    }
    for (Index i = 0; i < rows.count(); ++i) {
      const AnyMatrix left = a.block(rows[i], depths[k]);
      const Matrix paired = paired_rows(left, scratch[2]);
      if (extras.row_sums != nullptr && across.begin == 0)
        sum_rows(left, extras.row_sums + rows[i].begin, k > 0);
      const Index row = rows[i].begin - down.begin;
      compute_pairs({.a = paired,
                     .b = right,
                     .c = (is_last ? result : sums).from(row, 0),
                     .columns = across.size(),
                     .addend = k == 0 ? addend.from(rows[i].begin, across.begin) : sums.from(row, 0),
                     .upcoming = Cuts{rows, depths, columns}.upcoming(product, i, k, j)});
      if (is_last && extras.finish) extras.finish.body(rows[i], across);
    }
  }
}

}  // namespace

bool rounded_products_pay() {
#if HWY_TARGET == HWY_AVX3
  return takes_bfloat16() && !__builtin_cpu_supports("amx-bf16");
#else
  return false;
#endif
}

void multiply_rounded(const Multiplication& product) {
  const AnyMatrix& a = product.a;
  const Split depths = Split::at_most({0, a.columns}, a.column_stride == 1 ? 1024 : 512, 2 * line);
  const Split columns = Split::at_most({0, product.b.columns},
                                       std::min<Index>(paired_room / depths.longest(), 1024), column_unit);
  const bool sums_apart = depths.count() > 1 && product.c.data.is_narrow();
  const Split rows = Split::at_most({0, a.rows}, sums_apart ? 1200 : a.rows + tile_rows, tile_rows);
  for (Index i = 0; i < rows.count(); ++i) {
    for (Index j = 0; j < columns.count(); ++j) multiply_block(product, depths, rows[i], columns, j);
  }
}

}  // namespace cpu_kernels
