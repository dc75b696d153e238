// Rotary position embeddings, which turn each pair of a head's i-th and (i + half)-th numbers.
#include "layer/attention.h"
#include "operators.h"

namespace cpu_kernels {
namespace {

/// Whether it is [samples or 1, heads or 1, tokens, width].
bool is_table_for(const Operand& table, const Operand& x) {
  return is_heads(table) && std::ranges::equal(table.shape.last(2), x.shape.last(2)) &&
         (table.shape[0] == 1 || table.shape[0] == x.shape[0]) &&
         (table.shape[1] == 1 || table.shape[1] == x.shape[1]);
}

Heads spread_over(const Operand& table, const Operand& x) {
  Heads heads = heads_of(table);
  if (table.shape[0] == 1) heads.sample_stride = 0;
  if (table.shape[1] == 1) heads.head_stride = 0;
  heads.heads = x.shape[1];
  return heads;
}

/// The adjoint takes each sine from the other half, and with the other sign.
HWY_FLATTEN void turn(Numbers y, Numbers x, Numbers cos, Numbers sin, Index half, bool adjoint) {
  for_vectors(half, [=](Index i, Index n) {
    const Vec low = load(x + i, n);
    const Vec high = load(x + half + i, n);
    const Vec to_low = adjoint ? load(sin + half + i, n) : hn::Neg(load(sin + i, n));
    const Vec to_high = adjoint ? hn::Neg(load(sin + i, n)) : load(sin + half + i, n);
    store(y + i, hn::MulAdd(high, to_low, low * load(cos + i, n)), n);
    store(y + half + i, hn::MulAdd(low, to_high, high * load(cos + half + i, n)), n);
  });
}

Tensor turned(const Operand& x, Arguments args, bool adjoint) {
  const DType own = Operand(args[0]).dtype;
  const Operand y =
      with_heads_inside(x.shape, adjoint ? own : Operand(args[1]).promoted(Operand(args[2]).promoted(own)));
  const std::array all{heads_of(y), heads_of(x), spread_over(Operand(args[1]), x),
                       spread_over(Operand(args[2]), x)};
  const Index tokens = x.shape[2];
  run_ranges(x.shape[0] * tokens, 16 * x.shape[1] * x.shape[3], [&](Range part) {
    for (Index i = part.begin; i < part.end; ++i) {
      for (Index head = 0; head < x.shape[1]; ++head) {
        const auto row = [&](size_t which) { return all[which].at(i / tokens, head).row(i % tokens); };
        turn(row(0), row(1), row(2), row(3), x.shape[3] / 2, adjoint);
      }
    }
  });
  return y.tensor;
}

}  // namespace

Results rotary_forward(Arguments args) {
  const Operand x(args[0]);
  if (!is_heads(x) || x.shape[3] % 2 != 0 || !is_table_for(Operand(args[1]), x) ||
      !is_table_for(Operand(args[2]), x))
    return {};
  return {turned(x, args, false), Tensor()};
}

Results rotary_backward(Arguments args) { return {turned(as_heads(Backward(args).gradient), args, true)}; }

}  // namespace cpu_kernels
