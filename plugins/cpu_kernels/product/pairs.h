// Matrices of bfloat16 as the processor multiplies them: two neighbours along the depth in the place of one
// float. An odd depth is filled up with zero.
#pragma once

#include "product/matrix.h"

namespace cpu_kernels {

/// A product's a: in place, if it already is such a matrix.
Matrix paired_rows(const AnyMatrix& given, Scratch& scratch);

/// A product's b. The last panel is filled up with zeros.
Panels paired_panels(const AnyMatrix& given, Scratch& scratch);

}  // namespace cpu_kernels
