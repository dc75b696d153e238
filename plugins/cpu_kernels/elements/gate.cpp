// graft::gated_tanh: tanh of the first half of the channels, times the logistic function of the second.
#include "elements/exponential.h"
#include "operators.h"
#include "tasks.h"

namespace cpu_kernels {
namespace {

/// Calls `body(i, j, count)` for each vector of the result, at i, whose first operand is at j.
template <class Body>
void for_gates(const Operand& x, const Body& body) {
  const Index half = x.count() / x.shape[0] / 2;
  run_ranges(x.count() / 2, 64, [&](Range part) HWY_FLATTEN {
    for (Index sample = part.begin / half; sample * half < part.end; ++sample) {
      const Index begin = std::max(part.begin, sample * half);
      for_vectors(
          std::min(part.end, (sample + 1) * half) - begin,
          [body, begin, skip = sample * half](Index i, Index n) { body(begin + i, begin + i + skip, n); });
    }
  });
}

}  // namespace

Results gated_tanh_forward(Arguments args) {
  const Operand x(args[0]);
  if (!x.usable() || x.rank() < 2 || !x.is_contiguous() || x.shape[1] % 2 != 0) return {};
  Shape shape(x.shape.begin(), x.shape.end());
  shape[1] /= 2;
  const Operand y = Operand::make(shape, x.dtype);
  for_gates(x, [to = y.numbers, values = x.numbers, gates = x.numbers + (y.count() / shape[0])](
                   Index i, Index j, Index n) {
    store(to + i, tanh_of(load(values + j, n)) * logistic(load(gates + j, n)), n);
  });
  return {y.tensor, Tensor()};
}

Results gated_tanh_backward(Arguments args) {
  const Operand x(args[0]);
  const Operand gradient = Backward(args).gradient.in_format(graft::Format::contiguous);
  const Operand of_x = Operand::make(x.shape, x.dtype);
  const Index half = gradient.count() / x.shape[0];
  for_gates(x, [half, to = of_x.numbers, from = x.numbers, g = gradient.numbers](Index i, Index j, Index n) {
    const Vec value = tanh_of(load(from + j, n));
    const Vec gate = logistic(load(from + half + j, n));
    const Vec opened = load(g + i, n) * gate;
    store(to + j, opened * hn::NegMulAdd(value, value, splat(1)), n);
    store(to + half + j, opened * value * (splat(1) - gate), n);
  });
  return {of_x.tensor};
}

}  // namespace cpu_kernels
