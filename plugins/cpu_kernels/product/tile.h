// The innermost loops of a matrix product, on operands that are in the cache.
#pragma once

#include "product/matrix.h"

namespace cpu_kernels {

/// A tile is six rows of some panels. It takes 12 of AVX2's 16 registers, and 24 of NEON's or AVX-512's 32.
constexpr Index tile_rows = 6;
constexpr Index tile_panels = wide_vectors ? 4 : 1;

/// On AVX2, the bulk of a product goes in other tiles, two of which cover three panels.
constexpr bool has_broad_tiles = lanes == 8;
constexpr Index broad_rows = 4;

/// Products are best cut at multiples of these.
constexpr Index row_unit = has_broad_tiles ? broad_rows : tile_rows;
constexpr Index column_unit = (has_broad_tiles ? 3 : tile_panels) * line;

/// How many of the rows that are `left` a tile takes. The last two tiles share theirs, so that neither has
/// very few.
constexpr Index tile_height(Index left) { return left <= tile_rows ? left : std::min(left / 2, tile_rows); }

/// sum += a·b, or the same on pairs of bfloat16. Left to itself, the compiler moves the sums from register to
/// register, and runs out of those.
template <bool Paired = false>
HWY_INLINE void add_product(Vec& sum, Vec a, Vec b) {
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
  auto raw = sum.raw;
  if constexpr (Paired) {  // NOLINT(bugprone-branch-clone): it does not read the assembly.
    asm volatile("vdpbf16ps %2, %1, %0" : "+v"(raw) : "v"(a.raw), "v"(b.raw));
  } else {
    asm volatile("vfmadd231ps %2, %1, %0" : "+v"(raw) : "v"(a.raw), "v"(b.raw));
  }
  sum = Vec{raw};
#else
  sum = hn::MulAdd(a, b, sum);
#endif
}

/// c = addend + a·b, for operands that are ready to be streamed through the registers.
template <class Pointer>
struct ProductInto {
  Matrix a;
  Panels b;  ///< It should fit the second-level cache. Its last panel is read in full.
  PanelsAt<Pointer> c;
  Index columns;
  PanelsAt<Pointer> addend;  ///< It may be absent, or c itself.
  /// The product is summed over this many pairs of a and b, which lie these strides apart.
  Index pairs = 1;
  Index a_stride = 0;
  Index b_stride = 0;
  /// Memory that will be needed soon. It is fetched, little by little, during this product. Narrow tiles
  /// fetch only the first matrix, which must be one row.
  std::span<const AnyMatrix> upcoming;
};

using Product = ProductInto<float*>;
/// Its a and b hold the pairs of pairs.h.
using PairedProduct = ProductInto<Numbers>;

void compute(const Product& product);
void compute_pairs(const PairedProduct& product);

/// For `compute` on AVX-512.
void compute_in_wide_tiles(const Product& product);

/// For `compute`: these first rows and panels, of which there are at least two. It takes one pair, whose a
/// has its columns side by side.
void compute_in_broad_tiles(const Product& product, Index rows, Index panels);

}  // namespace cpu_kernels
