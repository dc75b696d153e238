// Vectors of floats, over Highway.
#pragma once

#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>

namespace cpu_kernels {

namespace hn = hwy::HWY_NAMESPACE;

using Index = int64_t;

constexpr Index lanes = HWY_ARCH_X86 ? HWY_MAX_BYTES / sizeof(float) : 4;
/// The floats in a cache line. Channels are grouped, and matrices cut into panels, by this width.
constexpr Index line = 16;

/// AVX-512, whose processors also have second-level caches of 1 MiB or more, instead of 512 KiB.
constexpr bool wide_vectors = lanes == line;

using Floats = hn::FixedTag<float, lanes>;
using Vec = hn::Vec<Floats>;

constexpr Index divide_up(Index count, Index unit) { return (count + unit - 1) / unit; }
constexpr Index round_up(Index count, Index unit) { return divide_up(count, unit) * unit; }
/// A stride of at least `count` floats whose multiples spread over all the sets of a cache.
constexpr Index skewed(Index count) { return (divide_up(count, line) | 1) * line; }

HWY_INLINE Vec splat(float value) { return hn::Set(Floats(), value); }
HWY_INLINE Vec load(const float* from) { return hn::LoadU(Floats(), from); }
HWY_INLINE void store(float* to, Vec value) { hn::StoreU(value, Floats(), to); }
HWY_INLINE float sum_of_lanes(Vec value) { return hn::ReduceSum(Floats(), value); }

/// first + x·(second + x·...)
template <class... Rest>
HWY_INLINE Vec polynomial(Vec x, float first, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return splat(first);
  } else {
    return hn::MulAdd(polynomial(x, rest...), x, splat(first));
  }
}

/// These touch only the first `count` floats, or a whole vector if it is more. Others read as zero.
HWY_INLINE Vec load(const float* from, Index count) {
  return count >= lanes ? load(from)
                        : hn::LoadN(Floats(), from, static_cast<size_t>(std::max<Index>(count, 0)));
}
HWY_INLINE void store(float* to, Vec value, Index count) {
  if (count >= lanes) {
    store(to, value);
  } else if (count > 0) {
    hn::StoreN(value, Floats(), to, static_cast<size_t>(count));
  }
}

/// Asks for the line of `base[offset]`, which need not exist. A locality of 2 spares the first-level cache.
template <int Locality = 3>
HWY_INLINE void prefetch(const float* base, Index offset) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): a pointer may not be moved out of its array.
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<intptr_t>(base) + (offset * 4)), 0,
                     Locality);
}

/// Calls `body` with the compile-time constants 0 to Count - 1.
template <Index Count, class Body>
HWY_INLINE void unrolled(const Body& body) {
  [&]<Index... I>(std::integer_sequence<Index, I...>) {
    (body(std::integral_constant<Index, I>()), ...);
  }(std::make_integer_sequence<Index, Count>());
}

/// Calls `body(i, count)` for each vector of [0, length). `count` is `lanes` for all but the last.
template <class Body>
HWY_INLINE HWY_FLATTEN void for_vectors(Index length, const Body& body) {
  Index i = 0;
  for (; i + lanes <= length; i += lanes) body(i, lanes);
  if (i < length) body(i, length - i);
}

/// The sum of `term(i, count)` over the vectors of [0, length). Only short stretches are added up in
/// float32, so the error does not grow with the length.
template <class Term>
HWY_INLINE HWY_FLATTEN double sum_over(Index length, const Term& term) {
  constexpr Index stretch = 64 * lanes;
  double total = 0;
  for (Index start = 0; start < length; start += stretch) {
    const Index end = std::min(start + stretch, length);
    Vec even = splat(0);
    Vec odd = splat(0);
    Index i = start;
    for (; i + (2 * lanes) <= end; i += 2 * lanes) {
      even += term(i, lanes);
      odd += term(i + lanes, lanes);
    }
    for (; i < end; i += lanes) {
      const Index count = std::min(end - i, lanes);
      even += hn::IfThenElseZero(hn::FirstN(Floats(), static_cast<size_t>(count)), term(i, count));
    }
    total += sum_of_lanes(even + odd);
  }
  return total;
}

inline double sum(const float* values, Index length) {
  return sum_over(length, [&](Index i, Index count) { return load(values + i, count); });
}

inline void add_to(float* sums, const float* values, Index length) {
  for_vectors(length, [&](Index i, Index count) {
    store(sums + i, load(sums + i, count) + load(values + i, count), count);
  });
}

inline void scale_by(float* values, float factor, Index length) {
  for_vectors(length, [=](Index i, Index count) {
    store(values + i, load(values + i, count) * splat(factor), count);
  });
}

inline void multiply_by(float* values, const float* factors, Index length) {
  for_vectors(length, [=](Index i, Index count) {
    store(values + i, load(values + i, count) * load(factors + i, count), count);
  });
}

/// For stretches too short to pay for a call of memcpy.
HWY_INLINE void copy(float* to, const float* from, Index length) {
  for_vectors(length, [=](Index i, Index count) { store(to + i, load(from + i, count), count); });
}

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

/// Four floats from `row`, the next four from `row + apart`, and so on.
template <class Tag = Floats>
HWY_INLINE hn::Vec<Tag> load_blocks(const float* row, Index apart) {
  constexpr Index blocks = hn::MaxLanes(Tag()) / 4;
  if constexpr (blocks == 1) {
    return hn::LoadU(Tag(), row);
  } else {
    using Half = hn::Half<Tag>;
    return hn::Combine(Tag(), load_blocks<Half>(row + (blocks / 2 * apart), apart),
                       load_blocks<Half>(row, apart));
  }
}

template <class Tag = Floats>
HWY_INLINE void store_blocks(float* row, Index apart, hn::Vec<Tag> value) {
  constexpr Index blocks = hn::MaxLanes(Tag()) / 4;
  if constexpr (blocks == 1) {
    hn::StoreU(value, Tag(), row);
  } else {
    using Half = hn::Half<Tag>;
    store_blocks<Half>(row, apart, hn::LowerHalf(Half(), value));
    store_blocks<Half>(row + (blocks / 2 * apart), apart, hn::UpperHalf(Half(), value));
  }
}

HWY_INLINE HWY_FLATTEN Columns load_columns(const float* from, Index row_stride) {
  Columns rows;
  unrolled<4>([&](auto i) { rows[i] = load_blocks(from + (i * row_stride), 4 * row_stride); });
  return transpose_blocks(rows);
}

HWY_INLINE HWY_FLATTEN void store_columns(float* to, Index row_stride, const Columns& columns, bool add) {
  Columns rows = transpose_blocks(columns);
  if (add) unrolled<4>([&](auto i) { rows[i] += load_blocks(to + (i * row_stride), 4 * row_stride); });
  unrolled<4>([&](auto i) { store_blocks(to + (i * row_stride), 4 * row_stride, rows[i]); });
}

}  // namespace cpu_kernels
