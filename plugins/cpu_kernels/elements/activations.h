// Activations, on vectors and on stretches of memory that are in the cache.
#pragma once

#include <optional>
#include <string_view>

#include "elements/exponential.h"
#include "numbers.h"

namespace cpu_kernels {

/// A function's value, and the gradient of its input. The compiler drops whichever is not used.
struct Through {
  Vec value;
  Vec of_x;
};

HWY_INLINE Through identity_at(Vec x, Vec g) { return {x, g}; }

HWY_INLINE Through relu_at(Vec x, Vec g) {
  const auto off = x <= splat(0);
  return {hn::IfThenZeroElse(off, x), hn::IfThenZeroElse(off, g)};
}

HWY_INLINE Through leaky_relu_at(Vec x, Vec g, Vec slope) {
  const auto on = x > splat(0);
  return {hn::IfThenElse(on, x, x * slope), hn::IfThenElse(on, g, g * slope)};
}

HWY_INLINE Through relu6_at(Vec x, Vec g) {
  const Through low = relu_at(x, g);
  const auto full = x >= splat(6);
  return {hn::IfThenElse(full, splat(6), low.value), hn::IfThenZeroElse(full, low.of_x)};
}

HWY_INLINE Through hardswish_at(Vec x, Vec g) {
  const Through gate = relu6_at(x + splat(3), x);
  return {x * gate.value * splat(1.0F / 6), g * (gate.value + gate.of_x) * splat(1.0F / 6)};
}

HWY_INLINE Through silu_at(Vec x, Vec g) {
  const Vec s = logistic(x);
  return {x * s, g * s * hn::MulAdd(x, splat(1) - s, splat(1))};
}

HWY_INLINE Through gelu_at(Vec x, Vec g) {
  const Normal normal(x);
  return {x * normal.below, g * hn::MulAdd(x, normal.density, normal.below)};
}

/// ½(1 + tanh u) is the logistic function of 2u.
HWY_INLINE Through gelu_tanh_at(Vec x, Vec g) {
  constexpr auto linear = static_cast<float>(2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi);
  constexpr float cubic = linear * 0.044715F;
  const Vec s = logistic(x * polynomial(x * x, linear, cubic));
  return {x * s, g * s * hn::MulAdd(x * (splat(1) - s), polynomial(x * x, linear, 3 * cubic), splat(1))};
}

struct Activation {
  enum Kind : uint8_t { identity, relu, leaky_relu, relu6, hardswish, silu, gelu, gelu_tanh };

  /// As docs/abi.md spells them.
  static std::optional<Activation> named(std::string_view name);

  /// Whether its derivative follows from the sign of its input.
  bool needs_only_signs() const { return kind == identity || kind == relu || kind == leaky_relu; }

  /// Calls `body(at)`, where `at(x, gradient)` gives a Through. Each kind has its own copy of the body.
  template <class Body>
  HWY_INLINE void visit(const Body& body) const {
    switch (kind) {
      case identity:
        return body(Plain<identity_at>());
      case relu:
        return body(Plain<relu_at>());
      case leaky_relu:
        return body([factor = slope](Vec x, Vec g) { return leaky_relu_at(x, g, splat(factor)); });
      case relu6:
        return body(Plain<relu6_at>());
      case hardswish:
        return body(Plain<hardswish_at>());
      case silu:
        return body(Plain<silu_at>());
      case gelu:
        return body(Plain<gelu_at>());
      case gelu_tanh:
        return body(Plain<gelu_tanh_at>());
    }
  }

  // Results may lie where operands do.
  void apply(Numbers y, Numbers x, Index length) const;
  /// of_x = gradient · f′(x)
  void differentiate(Numbers of_x, Numbers gradient, Numbers x, Index length) const;
  /// Both, from one exponential.
  void apply_and_differentiate(Numbers y, Numbers of_x, Numbers gradient, Numbers x, Index length) const;

  Kind kind = identity;
  float slope = 0;  ///< Of a leaky ReLU.

 private:
  template <Through (*At)(Vec, Vec)>
  struct Plain {
    HWY_INLINE Through operator()(Vec x, Vec g) const { return At(x, g); }
  };
};

}  // namespace cpu_kernels
