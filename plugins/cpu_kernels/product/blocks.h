// How a product is cut so that its operands stay in the caches.
#pragma once

#include "product/product.h"

namespace cpu_kernels {

/// How b is cut into blocks that take a good half of the second-level cache.
struct Blocks {
  Blocks(const AnyMatrix& a, Index width)
      : packs_a(a.column_stride != 1),
        depths(Split::at_most({0, a.columns}, most_depth(packs_a), line)),
        columns(Split::at_most({0, width},
                               std::min<Index>((room(packs_a) << 10) / depths.longest(), packs_a ? 768 : 512),
                               column_unit)) {}

  /// Deep blocks pass over c less often, and wide ones pack a less often.
  static Index most_depth(bool packing) { return packing ? 256 : 512; }
  static Index room(bool packing) {
    if (wide_vectors) return packing ? 192 : 128;
    return packing ? 96 : 72;
  }

  bool packs_a;
  Split depths;
  Split columns;
};

/// The blocks of a product. It goes through the rows for each depth, and through the depths for each column.
struct Cuts {
  /// What to fetch during a block: what will finish it, the next of a and, during the last few rows, a share
  /// of the next of b.
  std::array<AnyMatrix, 7> upcoming(const Multiplication& product, Index row, Index depth,
                                    Index column) const {
    const Index next_depth = (depth + 1) % depths.count();
    const Index next_column = next_depth == 0 ? column + 1 : column;
    std::array<AnyMatrix, 7> all{};
    auto* next = all.begin();
    for (const AnyMatrix& touched : product.extras.finish.touched) {
      if (next_depth == 0 && touched.data != product.c.data)
        *next++ = touched.block(rows[row], columns[column]);
    }
    if (row + 1 < rows.count()) *next++ = product.a.block(rows[row + 1], depths[depth]);
    if (next_column == columns.count()) return all;
    if (row + 1 == rows.count()) *next++ = product.a.block(rows[0], depths[next_depth]);
    const Index shares = std::min<Index>(rows.count(), 8);
    if (const Index share = row + shares - rows.count(); share >= 0)
      *next = share_of(product.b.block(depths[next_depth], columns[next_column]), share, shares);
    return all;
  }

  Split rows;
  Split depths;
  Split columns;
};

}  // namespace cpu_kernels
