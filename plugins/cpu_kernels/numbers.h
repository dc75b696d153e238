// Memory that holds float32 or bfloat16. Either is float32 in a register, and is rounded as it is stored.
#pragma once

#include <bit>
#include <cstddef>

#include "simd.h"

namespace cpu_kernels {

/// The upper half of a float's bits.
using Bfloat16 = uint16_t;
using Halves = hn::Rebind<Bfloat16, Floats>;

/// Only the build for AVX-512 takes bfloat16, and only where the processor has instructions for it.
inline bool takes_bfloat16() {
#if HWY_TARGET == HWY_AVX3
  return __builtin_cpu_supports("avx512bf16");
#else
  return false;
#endif
}

HWY_INLINE Vec from_halves(hn::Vec<Halves> halves) {
  return hn::BitCast(Floats(), hn::ShiftLeft<16>(hn::PromoteTo(hn::RebindToUnsigned<Floats>(), halves)));
}

HWY_INLINE hn::Vec<Halves> to_halves(Vec value) {
#if HWY_TARGET == HWY_AVX3
  // It is volatile so that it is never moved ahead of a test of the type.
  hn::Vec<Halves> halves;
  asm volatile("vcvtneps2bf16 %1, %0" : "=v"(halves.raw) : "v"(value.raw));
  return halves;
#else
  return hn::BitCast(Halves(), hn::DemoteTo(hn::Rebind<hwy::bfloat16_t, Floats>(), value));
#endif
}

HWY_INLINE hn::Vec<Halves> load_halves(const Bfloat16* from, Index count) {
  return count >= lanes ? hn::LoadU(Halves(), from)
                        : hn::LoadN(Halves(), from, static_cast<size_t>(std::max<Index>(count, 0)));
}
HWY_INLINE Vec load(const Bfloat16* from, Index count = lanes) {
  return from_halves(load_halves(from, count));
}
HWY_INLINE void store(Bfloat16* to, Vec value, Index count = lanes) {
  if (count >= lanes) {
    hn::StoreU(to_halves(value), Halves(), to);
  } else if (count > 0) {
    hn::StoreN(to_halves(value), Halves(), to, static_cast<size_t>(count));
  }
}

/// A pointer to either type. Each access tests which; a loop that cannot afford that uses `visit`.
class Numbers {
 public:
  // NOLINTBEGIN(google-explicit-constructor,hicpp-explicit-conversions): it stands for these.
  Numbers(std::nullptr_t = nullptr) {}
  Numbers(const float* floats) : Numbers(const_cast<float*>(floats), false) {}
  Numbers(const Bfloat16* halves) : Numbers(const_cast<Bfloat16*>(halves), true) {}
  // NOLINTEND(google-explicit-constructor,hicpp-explicit-conversions)
  Numbers(void* address, bool is_narrow)
      : address_(static_cast<std::byte*>(address)), is_narrow_(is_narrow) {}

  /// Whether they are bfloat16.
  bool is_narrow() const { return wide_vectors && is_narrow_; }
  Index bytes_each() const { return is_narrow() ? sizeof(Bfloat16) : sizeof(float); }
  void* address() const { return address_; }
  float* floats() const { return as<float>(); }
  Bfloat16* halves() const { return as<Bfloat16>(); }

  template <class Number>
  Number* as() const {
    return static_cast<Number*>(address());
  }

  /// Calls `body` with a pointer of its own type.
  template <class Body>
  HWY_INLINE decltype(auto) visit(const Body& body) const {
    if constexpr (wide_vectors) {
      if (is_narrow()) return body(halves());
    }
    return body(floats());
  }

  bool operator==(const Numbers& other) const { return address_ == other.address_; }
  Numbers operator+(Index count) const { return {address_ + (count * bytes_each()), is_narrow_}; }
  Numbers& operator+=(Index count) { return *this = *this + count; }

  float operator[](Index i) const {
    return is_narrow() ? std::bit_cast<float>(uint32_t{halves()[i]} << 16U) : floats()[i];
  }
  void set(Index i, float value) const {
    if (is_narrow()) {
      halves()[i] = hn::GetLane(to_halves(splat(value)));
    } else {
      floats()[i] = value;
    }
  }

 private:
  std::byte* address_ = nullptr;
  bool is_narrow_ = false;
};

HWY_INLINE Vec load(Numbers from, Index count = lanes) {
  return from.is_narrow() ? load(from.halves(), count) : load(from.floats(), count);
}
HWY_INLINE void store(Numbers to, Vec value, Index count = lanes) {
  to.is_narrow() ? store(to.halves(), value, count) : store(to.floats(), value, count);
}

/// Asks for the line of `base[offset]`, which need not exist. A locality of 2 spares the first-level cache.
template <int Locality = 3>
HWY_INLINE void prefetch(Numbers base, Index offset) {
  const intptr_t address = reinterpret_cast<intptr_t>(base.address()) + (offset * base.bytes_each());
  // NOLINTNEXTLINE(performance-no-int-to-ptr): a pointer may not be moved out of its array.
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, Locality);
}

inline double sum(Numbers values, Index length) {
  return values.visit([=](const auto* from) {
    return sum_over(length, [=](Index i, Index count) { return load(from + i, count); });
  });
}

HWY_INLINE void add_to(Numbers sums, Numbers values, Index length) {
  for_vectors(length, [=](Index i, Index count) {
    store(sums + i, load(sums + i, count) + load(values + i, count), count);
  });
}

/// to = from · factor
HWY_INLINE void scale_into(Numbers to, Numbers from, float factor, Index length) {
  for_vectors(length,
              [=](Index i, Index count) { store(to + i, load(from + i, count) * splat(factor), count); });
}

HWY_INLINE void multiply_by(Numbers products, Numbers factors, Index length) {
  for_vectors(length, [=](Index i, Index count) {
    store(products + i, load(products + i, count) * load(factors + i, count), count);
  });
}

/// For stretches too short to pay for a call of memcpy, and between types.
HWY_INLINE void copy(Numbers to, Numbers from, Index length) {
  for_vectors(length, [=](Index i, Index count) { store(to + i, load(from + i, count), count); });
}

/// The same within one type, where nothing needs converting.
template <class Number>
HWY_INLINE void copy_as_it_is(Number* to, const Number* from, Index length) {
  const hn::Repartition<Number, Floats> tag;
  constexpr auto each = static_cast<Index>(hn::MaxLanes(tag));
  Index i = 0;
  for (; i + each <= length; i += each) hn::StoreU(hn::LoadU(tag, from + i), tag, to + i);
  if (const auto rest = static_cast<size_t>(length - i); rest > 0)
    hn::StoreN(hn::LoadN(tag, from + i, rest), tag, to + i, rest);
}

HWY_INLINE void fill(Numbers to, float value, Index length) {
  for_vectors(length, [=](Index i, Index count) { store(to + i, splat(value), count); });
}

}  // namespace cpu_kernels
