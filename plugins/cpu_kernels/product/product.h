// Matrix products of any size.
#pragma once

#include "product/tile.h"

namespace cpu_kernels {

using Finish = std::function<void(Range rows, Range columns)>;

/// Work that is cheapest during a product, while its operands are in the cache.
struct Extras {
  float* row_sums = nullptr;     ///< Receives the sum of each row of a.
  float* column_sums = nullptr;  ///< Receives the sum of each column of b.
  Finish finish;                 ///< Is called on each block of c when that is complete.
};

/// c = addend + a·b
struct Multiplication {
  Matrix a;
  Matrix b;
  Panels c;
  Panels addend;  ///< It may be absent, or c itself.
  Extras extras;
};

/// On this thread.
void multiply(const Multiplication& product);

/// On all threads. None of the products may need another's result, and those without a c are left out. The
/// tasks of later ones fill the gaps that earlier ones leave.
void multiply_in_parallel(std::initializer_list<Multiplication> products);

/// Whether these products should take work that saves no arithmetic. They are tuned only for x86-64.
constexpr bool plain_products_pay() { return HWY_ARCH_X86 != 0; }

}  // namespace cpu_kernels
