// The activations that need an exponential.
#include <cstring>

#include "exponential.h"
#include "operators.h"
#include "tasks.h"

namespace cpu_kernels {
namespace {

HWY_INLINE Vec logistic(Vec x) {
  const Vec small = Exponential(hn::Neg(hn::Abs(x))).value();
  return hn::IfNegativeThenElse(x, small, splat(1)) / (splat(1) + small);
}

/// Whether it is contiguous but for gaps between the entries of its first axis, as a chunk is.
bool has_contiguous_entries(const Operand& x) {
  Index expected = 1;
  for (size_t axis = x.shape.size(); axis-- > 1; expected *= x.shape[axis]) {
    if (x.shape[axis] > 1 && x.strides[axis] != expected) return false;
  }
  return x.rank() > 0 && x.strides[0] >= expected;
}

/// function(x, rest...) of each element. All operands must have one shape and format.
template <class Function, class... Rest>
Results map_elements(const Function& function, const Operand& x, const Rest&... rest) {
  if (!x.usable() || !(rest.has_shape(x.shape) && ...)) return {};
  const bool contiguous = (x.is_contiguous() && ... && rest.is_contiguous());
  const bool channels_last = !contiguous && (x.is_channels_last() && ... && rest.is_channels_last());
  const Index rows = contiguous || channels_last || x.rank() == 0 ? 1 : x.shape[0];
  const Index length = x.count() / rows;
  if (!contiguous && !channels_last &&
      (length < 256 || !(has_contiguous_entries(x) && ... && has_contiguous_entries(rest))))
    return {};

  const Operand y =
      Operand::make(x.shape, channels_last ? graft::Format::channels_last : graft::Format::contiguous);
  const auto map_stretch = [&](Index count, float* to, const auto*... from) {
    for_vectors(count, [=](Index i, Index n) { store(to + i, function(load(from + i, n)...), n); });
  };
  run_ranges(x.count(), 16, [&](Range part) {
    for (Index row = part.begin / length; row * length < part.end; ++row) {
      const Index begin = std::max<Index>(part.begin - (row * length), 0);
      const auto start = [&](const Operand& operand) {
        return operand.data + (row == 0 ? 0 : row * operand.strides[0]) + begin;
      };
      map_stretch(std::min(part.end - (row * length), length) - begin, start(y), start(x), start(rest)...);
    }
  });
  return {y.tensor};
}

bool is_exact_gelu(const graft_value& approximate) { return std::strcmp(approximate.as.string, "none") == 0; }

}  // namespace

Results tanh(Arguments args) {
  const auto function = [](Vec x) {
    const Vec less = Exponential(hn::Abs(x) * splat(-2)).minus_one();
    return hn::CopySign(less / (less + splat(2)), x);
  };
  return map_elements(function, Operand(args[0]));
}

Results silu(Arguments args) {
  return map_elements([](Vec x) { return x * logistic(x); }, Operand(args[0]));
}

Results silu_backward(Arguments args) {
  const auto function = [](Vec gradient, Vec x) {
    const Vec s = logistic(x);
    return gradient * s * hn::MulAdd(x, splat(1) - s, splat(1));
  };
  return map_elements(function, Operand(args[0]), Operand(args[1]));
}

Results gelu(Arguments args) {
  if (!is_exact_gelu(args[1])) return {};
  return map_elements([](Vec x) { return x * Normal(x).below; }, Operand(args[0]));
}

Results gelu_backward(Arguments args) {
  if (!is_exact_gelu(args[2])) return {};
  const auto function = [](Vec gradient, Vec x) {
    const Normal normal(x);
    return gradient * hn::MulAdd(x, normal.density, normal.below);
  };
  return map_elements(function, Operand(args[0]), Operand(args[1]));
}

}  // namespace cpu_kernels
