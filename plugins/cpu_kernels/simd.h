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
constexpr Index line_bytes = line * sizeof(float);

/// AVX-512, whose processors also have second-level caches of 1 MiB or more, instead of 512 KiB.
constexpr bool wide_vectors = lanes == line;

using Floats = hn::FixedTag<float, lanes>;
using Vec = hn::Vec<Floats>;

constexpr Index divide_up(Index count, Index unit) { return (count + unit - 1) / unit; }
constexpr Index round_up(Index count, Index unit) { return divide_up(count, unit) * unit; }
/// A stride of at least `count` floats whose multiples spread over all the sets of a cache.
constexpr Index skewed(Index count) { return (divide_up(count, line) | 1) * line; }
/// The same for numbers of this many bytes.
constexpr Index skewed(Index count, Index bytes_each) {
  const Index per_float = static_cast<Index>(sizeof(float)) / bytes_each;
  return per_float * skewed(divide_up(count, per_float));
}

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

}  // namespace cpu_kernels
