// Vectors that run down the columns of a matrix.
#pragma once

#include "numbers.h"

namespace cpu_kernels {

/// Four neighbouring columns of `lanes` rows, a column in each vector.
using Columns = std::array<Vec, 4>;

/// Transposes the 4 x 4 matrix in each 128 bits.
HWY_INLINE Columns transpose_blocks(const Columns& v) {
  const hn::Repartition<uint64_t, Floats> pairs;
  const auto low01 = hn::BitCast(pairs, hn::InterleaveLower(Floats(), v[0], v[1]));
  const auto low23 = hn::BitCast(pairs, hn::InterleaveLower(Floats(), v[2], v[3]));
  const auto high01 = hn::BitCast(pairs, hn::InterleaveUpper(Floats(), v[0], v[1]));
  const auto high23 = hn::BitCast(pairs, hn::InterleaveUpper(Floats(), v[2], v[3]));
  return {hn::BitCast(Floats(), hn::InterleaveLower(pairs, low01, low23)),
          hn::BitCast(Floats(), hn::InterleaveUpper(pairs, low01, low23)),
          hn::BitCast(Floats(), hn::InterleaveLower(pairs, high01, high23)),
          hn::BitCast(Floats(), hn::InterleaveUpper(pairs, high01, high23))};
}

/// Four numbers from `row`, the next four from `row + apart`, and so on.
template <class Tag>
HWY_INLINE hn::Vec<Tag> load_blocks(Tag tag, const hn::TFromD<Tag>* row, Index apart) {
  constexpr Index blocks = hn::MaxLanes(Tag()) / 4;
  if constexpr (blocks == 1) {
    return hn::LoadU(tag, row);
  } else {
    const hn::Half<Tag> half;
    return hn::Combine(tag, load_blocks(half, row + (blocks / 2 * apart), apart),
                       load_blocks(half, row, apart));
  }
}
HWY_INLINE Vec load_blocks(const float* row, Index apart) { return load_blocks(Floats(), row, apart); }
HWY_INLINE Vec load_blocks(const Bfloat16* row, Index apart) {
  return from_halves(load_blocks(Halves(), row, apart));
}

template <class Tag>
HWY_INLINE void store_blocks(Tag tag, hn::TFromD<Tag>* row, Index apart, hn::Vec<Tag> value) {
  constexpr Index blocks = hn::MaxLanes(Tag()) / 4;
  if constexpr (blocks == 1) {
    hn::StoreU(value, tag, row);
  } else {
    const hn::Half<Tag> half;
    store_blocks(half, row, apart, hn::LowerHalf(half, value));
    store_blocks(half, row + (blocks / 2 * apart), apart, hn::UpperHalf(half, value));
  }
}
HWY_INLINE void store_blocks(float* row, Index apart, Vec value) {
  store_blocks(Floats(), row, apart, value);
}
HWY_INLINE void store_blocks(Bfloat16* row, Index apart, Vec value) {
  store_blocks(Halves(), row, apart, to_halves(value));
}

template <class Number>
HWY_INLINE HWY_FLATTEN Columns load_columns(const Number* from, Index row_stride) {
  Columns rows;
  unrolled<4>([&](auto i) { rows[i] = load_blocks(from + (i * row_stride), 4 * row_stride); });
  return transpose_blocks(rows);
}

template <class Number>
HWY_INLINE HWY_FLATTEN void store_columns(Number* to, Index row_stride, const Columns& columns, bool add) {
  Columns rows = transpose_blocks(columns);
  if (add) unrolled<4>([&](auto i) { rows[i] += load_blocks(to + (i * row_stride), 4 * row_stride); });
  unrolled<4>([&](auto i) { store_blocks(to + (i * row_stride), 4 * row_stride, rows[i]); });
}

}  // namespace cpu_kernels
