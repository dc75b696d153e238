// graft::rms_norm, which keeps only each row's inverse size.
#include <cmath>

#include "norm/column_sums.h"
#include "operators.h"

namespace cpu_kernels {

Results rms_norm_forward(Arguments args) {
  const Operand given(args[0]);
  const Operand weight(args[1]);
  if (!given.usable() || given.rank() == 0 || !weight.is_optional_vector(given.shape.back())) return {};
  const Operand input = given.in_format(graft::Format::contiguous);
  const Operand y = Operand::make(input.shape);
  const AnyMatrix x = rows_of(input);
  const Operand inverses = Operand::make({x.rows});
  run_ranges(x.rows, 16 * x.columns, [&, gain = weight.data, eps = number(args[2])](Range rows) {
    for (Index i = rows.begin; i < rows.end; ++i) {
      const Numbers from = x.row(i);
      const double squares =
          sum_over(x.columns, [=](Index j, Index n) { return load(from + j, n) * load(from + j, n); });
      inverses.data[i] = 1 / std::sqrt(static_cast<float>((squares / static_cast<double>(x.columns)) + eps));
      for_vectors(x.columns,
                  [=, to = y.data + (i * x.columns), inverse = splat(inverses.data[i])](Index j, Index n) {
                    store(to + j, load(from + j, n) * inverse * load(gain + j, n), n);
                  });
    }
  });
  return {y.tensor, inverses.tensor};
}

Results rms_norm_backward(Arguments args) {
  const Backward back(args);
  const Operand input = Operand(args[0]).in_format(graft::Format::contiguous);
  const Operand weight(args[1]);
  const Operand gradient = back.gradient.in_format(graft::Format::contiguous);
  const Operand of_x = Operand::make(input.shape, input.dtype);
  const Index width = input.shape.back();
  const auto add = [&, gain = weight.data](Index /*set*/, Range rows, double* totals) {
    float* sums = zeroed_sums(1, width);
    for (Index i = rows.begin; i < rows.end; ++i) {
      const Numbers x = input.numbers + (i * width);
      const Numbers g = gradient.numbers + (i * width);
      const float inverse = back.kept.data[i];
      const double along = sum_over(
          width, [=](Index j, Index n) { return load(g + j, n) * load(gain + j, n) * load(x + j, n); });
      const Vec slope = splat(static_cast<float>(along * inverse * inverse / static_cast<double>(width)));
      for_vectors(width, [=, to = of_x.numbers + (i * width)](Index j, Index n) {
        const Vec normed = load(x + j, n) * splat(inverse);
        store(sums + j, hn::MulAdd(load(g + j, n), normed, load(sums + j)));
        store(to + j, hn::NegMulAdd(normed, slope, load(g + j, n) * load(gain + j, n) * splat(inverse)), n);
      });
    }
    add_sums(totals, sums, 1, width);
  };
  const Operand of_weight = Operand::make(weight.shape);
  std::ranges::copy(RowTasks(rows_of(input), 1).sum(width, add), of_weight.data);
  return {of_x.tensor, of_weight.tensor};
}

}  // namespace cpu_kernels
