#include "elements/activations.h"

#include "elements/exponential.h"
#include "operators.h"
#include "tasks.h"

namespace cpu_kernels {
namespace {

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

template <Through (*At)(Vec, Vec)>
constexpr Activation activation_of(std::string_view name) {
  return {
      name,
      [](Numbers y, Numbers x, Index length) HWY_FLATTEN {
        for_vectors(length, [=](Index i, Index n) { store(y + i, At(load(x + i, n), splat(0)).value, n); });
      },
      [](Numbers of_x, Numbers g, Numbers x, Index length) HWY_FLATTEN {
        for_vectors(length,
                    [=](Index i, Index n) { store(of_x + i, At(load(x + i, n), load(g + i, n)).of_x, n); });
      },
      [](Numbers y, Numbers of_x, Numbers g, Numbers x, Index length) HWY_FLATTEN {
        for_vectors(length, [=](Index i, Index n) {
          const Through both = At(load(x + i, n), load(g + i, n));
          store(y + i, both.value, n);
          store(of_x + i, both.of_x, n);
        });
      }};
}

constexpr std::array all_activations{
    activation_of<identity_at>("identity"),  activation_of<relu_at>("relu"),
    activation_of<relu6_at>("relu6"),        activation_of<hardswish_at>("hardswish"),
    activation_of<silu_at>("silu"),          activation_of<gelu_at>("gelu"),
    activation_of<gelu_tanh_at>("gelu_tanh")};

/// Whether it is contiguous but for gaps between the entries of its first axis, as a chunk is.
bool has_contiguous_entries(const Operand& x) {
  Index expected = 1;
  for (size_t axis = x.shape.size(); axis-- > 1; expected *= x.shape[axis]) {
    if (x.shape[axis] > 1 && x.strides[axis] != expected) return false;
  }
  return x.rank() > 0 && x.strides[0] >= expected;
}

/// Calls `function(y, x, rest..., length)` on stretches. All operands must have one shape and format.
template <class Function, class... Rest>
Results map_elements(const Function& function, const Operand& x, const Rest&... rest) {
  if (!x.usable() || !((rest.has_shape(x.shape) && rest.dtype == x.dtype) && ...)) return {};
  const bool contiguous = (x.is_contiguous() && ... && rest.is_contiguous());
  const bool channels_last = !contiguous && (x.is_channels_last() && ... && rest.is_channels_last());
  const Index rows = contiguous || channels_last || x.rank() == 0 ? 1 : x.shape[0];
  const Index length = x.count() / rows;
  if (!contiguous && !channels_last &&
      (length < 256 || !(has_contiguous_entries(x) && ... && has_contiguous_entries(rest))))
    return {};

  const Operand y = Operand::make(x.shape, x.dtype,
                                  channels_last ? graft::Format::channels_last : graft::Format::contiguous);
  run_ranges(x.count(), 16, [&](Range part) {
    for (Index row = part.begin / length; row * length < part.end; ++row) {
      const Index begin = std::max<Index>(part.begin - (row * length), 0);
      const auto start = [&](const Operand& operand) {
        return operand.numbers + (row == 0 ? 0 : row * operand.strides[0]) + begin;
      };
      function(start(y), start(x), start(rest)..., std::min(part.end - (row * length), length) - begin);
    }
  });
  return {y.tensor};
}

const Activation* gelu_of(const graft_value& approximate) {
  const std::string_view kind = approximate.as.string;
  return kind == "none" || kind == "tanh" ? Activation::named(kind == "none" ? "gelu" : "gelu_tanh")
                                          : nullptr;
}

HWY_FLATTEN void apply_tanh(Numbers y, Numbers from, Index length) {
  for_vectors(length, [=](Index i, Index n) { store(y + i, tanh_of(load(from + i, n)), n); });
}

}  // namespace

const Activation* Activation::named(std::string_view name) {
  const auto* found = std::ranges::find(all_activations, name, &Activation::name);
  return found == all_activations.end() ? nullptr : found;
}

Results tanh(Arguments args) { return map_elements(apply_tanh, Operand(args[0])); }

Results silu(Arguments args) { return map_elements(Activation::named("silu")->apply, Operand(args[0])); }

Results silu_backward(Arguments args) {
  return map_elements(Activation::named("silu")->differentiate, Operand(args[0]), Operand(args[1]));
}

Results gelu(Arguments args) {
  const Activation* kind = gelu_of(args[1]);
  return kind == nullptr ? Results() : map_elements(kind->apply, Operand(args[0]));
}

Results gelu_backward(Arguments args) {
  const Activation* kind = gelu_of(args[2]);
  return kind == nullptr ? Results() : map_elements(kind->differentiate, Operand(args[0]), Operand(args[1]));
}

}  // namespace cpu_kernels
