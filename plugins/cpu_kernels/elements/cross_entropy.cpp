// Cross-entropy and its gradient, row by row while the row is in the cache.
#include <cmath>

#include "elements/exponential.h"
#include "operators.h"
#include "product/matrix.h"

namespace cpu_kernels {
namespace {

constexpr Index ignored_label = -100;

/// Returns the row's loss, and leaves the gradient of `share` times that.
HWY_FLATTEN double row_to_gradient(float* row, Index classes, Index label, float share, double smoothing) {
  Vec greatest = splat(-INFINITY);
  for_vectors(classes, [&](Index i, Index n) {
    const auto present = hn::FirstN(Floats(), static_cast<size_t>(n));
    greatest = hn::Max(greatest, hn::IfThenElse(present, load(row + i, n), greatest));
  });
  const float most = hn::ReduceMax(Floats(), greatest);
  const double even = smoothing / static_cast<double>(classes);
  const double expected = ((1 - smoothing) * row[label]) + (smoothing == 0 ? 0 : even * sum(row, classes));
  const double total = sum_over(classes, [&](Index i, Index n) {
    const Vec power = quick_exp(load(row + i, n) - splat(most));
    store(row + i, power, n);
    return power;
  });
  const double own = row[label] / total;
  const Vec factor = splat(static_cast<float>(share / total));
  const Vec floor = splat(static_cast<float>(share * even));
  for_vectors(classes,
              [&](Index i, Index n) { store(row + i, hn::MulSub(load(row + i, n), factor, floor), n); });
  row[label] = static_cast<float>(share * (own - even - (1 - smoothing)));
  return std::log(total) + (most - expected);
}

}  // namespace

Results logits_to_gradient(Arguments args) {
  const Operand logits(args[0]);
  const Operand labels(args[1]);
  const Operand shares(args[2]);
  if (!logits.usable() || logits.rank() != 2 || !logits.is_contiguous() ||
      !shares.is_optional_vector(logits.shape[0]) || labels.dtype != DType::i64 ||
      !std::ranges::equal(labels.shape, shares.shape) || !labels.is_contiguous())
    return {};
  const Index classes = logits.shape[1];
  const std::span wanted(static_cast<const Index*>(labels.memory), labels.count());
  const auto is_valid = [&](Index label) {
    return label == ignored_label || (label >= 0 && label < classes);
  };
  if (!std::ranges::all_of(wanted, is_valid)) return {};

  const Operand losses = Operand::make(shares.shape);
  run_ranges(logits.shape[0], 32 * classes, [&](Range rows) {
    thread_local Scratch scratch;
    for (Index i = rows.begin; i < rows.end; ++i) {
      const AnyMatrix own = rows_of(logits).block({i, i + 1}, {0, classes});
      if (wanted[i] == ignored_label) {
        fill(own.data, losses.data[i] = 0, classes);
        continue;
      }
      const Matrix row = in_float32(own, scratch);
      losses.data[i] = static_cast<float>(
          shares.data[i] * row_to_gradient(row.data, classes, wanted[i], shares.data[i], number(args[3])));
      copy_matrix(own, row);
    }
  });
  return {losses.tensor};
}

}  // namespace cpu_kernels
