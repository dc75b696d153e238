// The exponential function of vectors, and the normal distribution. NaN stays NaN.
#pragma once

#include <numbers>

#include "simd.h"

namespace cpu_kernels {

/// eˣ = power·(1 + rest), for x up to about 0. `power` is a power of two, or 0 for a result below 2⁻¹²⁵.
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

/// eˣ for x up to about 0, to 2e-7 and in two thirds of the time. Below 2⁻¹²⁶ it is 0.
HWY_INLINE Vec quick_exp(Vec x) {
  const Vec magic = splat(0x1.8p23F + 127);
  const Vec shifted = hn::MulAdd(x, splat(std::numbers::log2e_v<float>), magic);
  const Vec r = hn::NegMulAdd(shifted - magic, splat(std::numbers::ln2_v<float>), x);
  const auto bits = hn::ShiftLeft<23>(hn::BitCast(hn::RebindToUnsigned<Floats>(), shifted));
  const Vec series =
      polynomial(r, 1, 0.999999706F, 0.499991481F, 0.166676377F, 0.0418981185F, 0.00829028866F);
  return hn::IfThenZeroElse(x < splat(-86.5F), series * hn::BitCast(Floats(), bits));
}

HWY_INLINE Vec logistic(Vec x) {
  const Vec small = quick_exp(hn::Neg(hn::Abs(x)));
  return hn::IfNegativeThenElse(x, small, splat(1)) / (splat(1) + small);
}

HWY_INLINE Vec tanh_of(Vec x) {
  const Vec less = Exponential(hn::Abs(x) * splat(-2)).minus_one();
  return hn::CopySign(less / (less + splat(2)), x);
}

/// The standard normal distribution, to 1e-7 by formula 7.1.26 of Abramowitz and Stegun.
struct Normal {
  HWY_INLINE explicit Normal(Vec x) {
    const Vec bell = quick_exp(x * x * splat(-0.5F));
    const Vec t =
        splat(1) / hn::MulAdd(hn::Abs(x), splat(0.3275911F / std::numbers::sqrt2_v<float>), splat(1));
    const Vec tail = polynomial(t, 0.254829592F / 2, -0.284496736F / 2, 1.421413741F / 2, -1.453152027F / 2,
                                1.061405429F / 2) *
                     (t * bell);
    below = hn::IfNegativeThenElse(x, tail, splat(1) - tail);
    density = bell * splat(static_cast<float>(std::numbers::inv_sqrtpi / std::numbers::sqrt2));
  }

  Vec below;
  Vec density;
};

}  // namespace cpu_kernels
