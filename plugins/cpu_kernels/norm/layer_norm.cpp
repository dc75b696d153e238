#include "norm/layer_norm.h"

#include <cmath>

#include "operators.h"

namespace cpu_kernels {
namespace {

/// Each pass takes this many rows, so that the processor can overlap their sums.
constexpr Index row_group = 8;

Index row_work(const AnyMatrix& x) { return 32 * std::max(x.columns, 4 * line); }

template <class Body>
HWY_INLINE void for_row_groups(Range rows, const Body& body) {
  for (Index first = rows.begin; first < rows.end; first += row_group)
    body(Range{first, std::min(first + row_group, rows.end)});
}

HWY_FLATTEN void normalise_rows(const LayerNorm norm, Range rows, const float* shift, float eps,
                                const AnyMatrix y) {
  const Index width = y.columns;
  const double share = 1 / static_cast<double>(width);
  for (Index i = rows.begin; i < rows.end; ++i)
    norm.mean[i] = static_cast<float>(sum(norm.x.row(i), width) * share);
  for (Index i = rows.begin; i < rows.end; ++i) {
    const double squares = sum_over(width, [x = norm.x.row(i), mean = splat(norm.mean[i])](Index j, Index n) {
      const Vec deviation = load(x + j, n) - mean;
      return deviation * deviation;
    });
    norm.inverse_deviation[i] = 1 / std::sqrt(static_cast<float>(squares * share) + eps);
  }
  for (Index i = rows.begin; i < rows.end; ++i) {
    const Vec mean = splat(norm.mean[i]);
    const Vec inverse = splat(norm.inverse_deviation[i]);
    for_vectors(width, [&](Index j, Index n) {
      store(y.row(i) + j,
            hn::MulAdd((load(norm.x.row(i) + j, n) - mean) * inverse, load(norm.gain + j, n),
                       load(shift + j, n)),
            n);
    });
  }
}

/// Adds to `sums`, whose two rows are for the gain and the shift.
HWY_FLATTEN void differentiate_rows(const LayerNorm norm, Range rows, const AnyMatrix gradient,
                                    const AnyMatrix addend, const AnyMatrix of_x, const Matrix sums) {
  const Index width = of_x.columns;
  const double share = 1 / static_cast<double>(width);
  const auto normalised = [&](Index i, Index j, Index n) {
    return (load(norm.x.row(i) + j, n) - splat(norm.mean[i])) * splat(norm.inverse_deviation[i]);
  };
  const auto gained = [&](Index i, Index j, Index n) {
    return load(gradient.row(i) + j, n) * load(norm.gain + j, n);
  };

  std::array<float, row_group> plain;
  std::array<float, row_group> weighted;
  for (Index i = rows.begin; i < rows.end; ++i) {
    plain[i - rows.begin] =
        static_cast<float>(share * sum_over(width, [&](Index j, Index n) { return gained(i, j, n); }));
    weighted[i - rows.begin] = static_cast<float>(
        share * sum_over(width, [&](Index j, Index n) { return gained(i, j, n) * normalised(i, j, n); }));
  }
  for_vectors(width, [&](Index j, Index n) {
    Vec of_gain = splat(0);
    Vec of_shift = splat(0);
    for (Index i = rows.begin; i < rows.end; ++i) {
      const Vec x = normalised(i, j, n);
      of_gain = hn::MulAdd(load(gradient.row(i) + j, n), x, of_gain);
      of_shift += load(gradient.row(i) + j, n);
      const Vec centred =
          hn::NegMulAdd(x, splat(weighted[i - rows.begin]), gained(i, j, n) - splat(plain[i - rows.begin]));
      const Vec start = addend.data == nullptr ? splat(0) : load(addend.row(i) + j, n);
      store(of_x.row(i) + j, hn::MulAdd(centred, splat(norm.inverse_deviation[i]), start), n);
    }
    store(sums.row(0) + j, load(sums.row(0) + j, n) + of_gain, n);
    store(sums.row(1) + j, load(sums.row(1) + j, n) + of_shift, n);
  });
}

/// Whether it normalises along the last axis alone, with a gain and a shift.
bool is_along_rows(const Operand& x, const graft_value& shape, const Operand& gain, const Operand& shift) {
  const auto fits = [&](const Operand& vector) {
    return vector.present() && vector.is_optional_vector(x.shape.back());
  };
  return x.usable() && x.rank() > 0 && std::ranges::equal(integers(shape), x.shape.last(1)) && fits(gain) &&
         fits(shift);
}

}  // namespace

void LayerNorm::forward(const float* shift, double eps, const AnyMatrix& y) const {
  run_ranges(x.rows, row_work(x), [&](Range part) {
    for_row_groups(part, [&](Range rows) { normalise_rows(*this, rows, shift, static_cast<float>(eps), y); });
  });
}

void LayerNorm::backward(const AnyMatrix& gradient, const AnyMatrix& addend, const AnyMatrix& of_x,
                         float* of_gain, float* of_shift) const {
  // Each part has its own sums, which are short enough for float32.
  const Split parts({0, x.rows}, std::max(threads_for(x.rows * row_work(x)), divide_up(x.rows, 1024)),
                    row_group);
  const Index stride = skewed(x.columns);
  std::vector<float> sums(parts.count() * 2 * stride);
  run_tasks(parts.count(), [&](Index part) {
    const Matrix own{sums.data() + (part * 2 * stride), 2, x.columns, stride};
    for_row_groups(parts[part],
                   [&](Range rows) { differentiate_rows(*this, rows, gradient, addend, of_x, own); });
  });
  for (const auto& [row, total] : {std::pair(0, of_gain), std::pair(1, of_shift)}) {
    for (Index j = 0; total != nullptr && j < x.columns; ++j) {
      double all = 0;
      for (Index part = 0; part < parts.count(); ++part) all += sums[(((2 * part) + row) * stride) + j];
      total[j] = static_cast<float>(all);
    }
  }
}

Results native_layer_norm(Arguments args) {
  const Operand gain(args[2]);
  const Operand shift(args[3]);
  if (!is_along_rows(Operand(args[0]), args[1], gain, shift)) return {};
  const Operand x = Operand(args[0]).in_format(graft::Format::contiguous);
  Shape one_each(x.shape.begin(), x.shape.end());
  one_each.back() = 1;
  const Operand y = Operand::make(x.shape, x.dtype);
  const Operand mean = Operand::make(one_each);
  const Operand inverse = Operand::make(one_each);
  LayerNorm{rows_of(x), gain.data, mean.data, inverse.data}.forward(shift.data, number(args[4]), rows_of(y));
  return {y.tensor, mean.tensor, inverse.tensor};
}

Results native_layer_norm_backward(Arguments args) {
  const Operand given(args[1]);
  const Operand mean(args[3]);
  const Operand inverse(args[4]);
  const Operand gain(args[5]);
  const std::span<const Index> wanted = integers(args[7]);
  if (!is_along_rows(given, args[2], gain, Operand(args[6])) || !Operand(args[0]).has_shape(given.shape) ||
      !are_statistics(mean, inverse, given.count() / given.shape.back()))
    return {};
  const Operand x = given.in_format(graft::Format::contiguous);
  const Operand gradient = Operand(args[0]).in_format(graft::Format::contiguous);
  const Operand of_x = Operand::make(x.shape, x.dtype);
  const Operand of_gain = wanted[1] != 0 ? Operand::make(gain.shape) : Operand();
  const Operand of_shift = wanted[2] != 0 ? Operand::make(gain.shape) : Operand();
  LayerNorm{rows_of(x), gain.data, mean.data, inverse.data}.backward(rows_of(gradient), {}, rows_of(of_x),
                                                                     of_gain.data, of_shift.data);
  return {wanted[0] != 0 ? of_x.tensor : Tensor(), of_gain.tensor, of_shift.tensor};
}

}  // namespace cpu_kernels
