// How a product is cut so that its operands stay in the caches.
#pragma once

#include "product/tile.h"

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
    if (wide_vectors) return 192;
    return packing ? 96 : 72;
  }

  bool packs_a;
  Split depths;
  Split columns;
};

}  // namespace cpu_kernels
