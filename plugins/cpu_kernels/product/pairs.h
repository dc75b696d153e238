// Matrices of bfloat16 as the processor multiplies them: two neighbours along the depth in the place of one
// float. An odd depth is filled up with zero.
#pragma once

#include "product/tile.h"

namespace cpu_kernels {

/// A product's a. Its rows come in groups of `line`.
struct PairedRows {
  const float* data;
  Index rows;
  Index pairs;
  Index row_stride;
  Index group_stride;
  Index pair_stride;

  const float* row(Index i) const { return data + (i / line * group_stride) + (i % line * row_stride); }
};

/// In place, if it already is such a matrix.
PairedRows paired_rows(const AnyMatrix& given, Scratch& scratch);

/// A product's b. The last panel is filled up with zeros.
Panels paired_panels(const AnyMatrix& given, Scratch& scratch);

/// c = addend + a·b, for operands in the cache. Meanwhile `upcoming` is fetched, little by little.
struct PairedProduct {
  PairedRows a;
  Panels b;
  AnyPanels c;
  Index columns;
  AnyPanels addend;
  AnyMatrix upcoming;
};

void compute_pairs(const PairedProduct& product);

}  // namespace cpu_kernels
