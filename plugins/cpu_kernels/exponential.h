// The exponential function of vectors, for arguments that are at most about 0. NaN stays NaN.
#pragma once

#include <numbers>

#include "simd.h"

namespace cpu_kernels {

/// eˣ = power·(1 + rest), where `power` is a power of two, or 0 for a result below 2⁻¹²⁵.
struct Exponential {
  HWY_INLINE explicit Exponential(Vec x) {
    const auto vanishes = x < splat(-86.5F);
    x = hn::IfThenZeroElse(vanishes, x);
    // Adding this leaves the rounded and biased exponent in the low bits.
    const Vec magic = splat(0x1.8p23F + 127);
    const Vec shifted = hn::MulAdd(x, splat(std::numbers::log2e_v<float>), magic);
    const Vec n = shifted - magic;
    // ln 2 in two parts, the first short enough for its product to be exact.
    constexpr float high = 355.0F / 512;
    const Vec r = hn::NegMulAdd(n, splat(static_cast<float>(std::numbers::ln2 - high)),
                                hn::NegMulAdd(n, splat(high), x));
    const Vec series = polynomial(r, 1.0F / 2, 1.0F / 6, 1.0F / 24, 1.0F / 120, 1.0F / 720, 1.0F / 5040);
    rest = hn::MulAdd(r * r, series, r);
    const auto bits = hn::ShiftLeft<23>(hn::BitCast(hn::RebindToUnsigned<Floats>(), shifted));
    power = hn::IfThenZeroElse(vanishes, hn::BitCast(Floats(), bits));
  }

  HWY_INLINE Vec value() const { return hn::MulAdd(power, rest, power); }
  HWY_INLINE Vec minus_one() const { return hn::MulAdd(power, rest, power - splat(1)); }

  Vec power;
  Vec rest;
};

}  // namespace cpu_kernels
