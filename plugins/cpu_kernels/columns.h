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

/// A square matrix, in rows or in columns.
using Square = std::array<Vec, lanes>;

/// Going by squares touches each row once, where four columns at a time come back to it. That matters if the
/// rows lie a multiple of 4 KiB apart, and so push one another out of the cache. Only wide vectors have
/// registers enough.
constexpr bool squares_pay = wide_vectors;

HWY_INLINE HWY_FLATTEN Square transposed(const Square& rows) {
  Square square;
  unrolled<lanes / 4>([&](auto i) {
    const Columns four =
        transpose_blocks({rows[4 * i], rows[(4 * i) + 1], rows[(4 * i) + 2], rows[(4 * i) + 3]});
    unrolled<4>([&](auto j) { square[(4 * i) + j] = four[j]; });
  });
  // Then the blocks themselves change places.
  unrolled<lanes / 8>([&](auto i) {
    unrolled<4>([&](auto j) {
      const Vec one = square[(8 * i) + j];
      const Vec other = square[(8 * i) + 4 + j];
      square[(8 * i) + j] = hn::InterleaveEvenBlocks(Floats(), one, other);
      square[(8 * i) + 4 + j] = hn::InterleaveOddBlocks(Floats(), one, other);
    });
  });
  unrolled<lanes / 16 * 8>([&](auto j) {
    const Vec low = square[j];
    square[j] = hn::ConcatLowerLower(Floats(), square[8 + j], low);
    square[8 + j] = hn::ConcatUpperUpper(Floats(), square[8 + j], low);
  });
  return square;
}

template <class Number>
HWY_INLINE HWY_FLATTEN Square load_square(const Number* from, Index row_stride) {
  Square rows;
  unrolled<lanes>([&](auto i) { rows[i] = load(from + (i * row_stride)); });
  return transposed(rows);
}

template <class Number>
HWY_INLINE HWY_FLATTEN void store_square(Number* to, Index row_stride, const Square& columns, bool add) {
  Square rows = transposed(columns);
  if (add) unrolled<lanes>([&](auto i) { rows[i] += load(to + (i * row_stride)); });
  unrolled<lanes>([&](auto i) { store(to + (i * row_stride), rows[i]); });
}

}  // namespace cpu_kernels
