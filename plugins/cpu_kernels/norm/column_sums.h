// Sums down the columns of tall matrices, such as over the pixels of channels-last images.
#pragma once

#include "product/product.h"

namespace cpu_kernels {

/// Rows that come in `sets` equally long sets, cut into tasks of which none spans two.
class RowTasks {
 public:
  RowTasks(const AnyMatrix& matrix, Index sets)
      : sets_(sets),
        length_(matrix.rows / sets),
        work_(16 * matrix.rows * matrix.columns),
        parts_({0, length_}, divide_up(count_for(matrix.rows, threads_for(work_)), sets), 4) {}

  Index sets() const { return sets_; }
  Index parts() const { return parts_.count(); }

  void run(const std::function<void(Index set, Range rows)>& body) const {
    run_tasks_for(work_, sets_ * parts(), [&](Index task) { body(task / parts(), rows_in(task)); });
  }

  /// `width` totals for each set. `add(set, rows, totals)` adds to them for a stretch of rows that is short
  /// enough to be summed in float32.
  std::vector<double> sum(Index width, const std::function<void(Index, Range, double*)>& add) const;

 private:
  Range rows_in(Index task) const { return parts_[task % parts()] + (task / parts() * length_); }

  /// Several for each thread, if each still has enough rows to pay for its own totals.
  static Index count_for(Index rows, Index threads) {
    return threads == 1 ? 1 : threads * std::clamp<Index>(rows / threads / 128, 1, 8);
  }

  Index sets_;
  Index length_;
  Index work_;
  Split parts_;
};

/// Adds `term(row, column, count)`, an array of `Terms` vectors, over the rows to as many rows of `sums`.
template <size_t Terms, class Term>
HWY_INLINE HWY_FLATTEN void add_rows(Range rows, Index columns, float* sums, const Term& term) {
  const auto add_group = [&]<Index Rows>(Index first, std::integral_constant<Index, Rows>) {
    for_vectors(columns, [&](Index j, Index n) {
      std::array<Vec, Terms> group = term(first, j, n);
      unrolled<Rows - 1>([&](auto i) {
        const std::array<Vec, Terms> next = term(first + 1 + i, j, n);
        unrolled<Terms>([&](auto t) { group[t] += next[t]; });
      });
      unrolled<Terms>([&](auto t) {
        float* sum = sums + (t * round_up(columns, lanes)) + j;
        store(sum, load(sum) + group[t]);
      });
    });
  };
  Index row = rows.begin;
  for (; row + 4 <= rows.end; row += 4) add_group(row, std::integral_constant<Index, 4>());
  for (; row < rows.end; ++row) add_group(row, std::integral_constant<Index, 1>());
}

/// This thread's room for the sums of `add_rows`, set to zero.
float* zeroed_sums(Index terms, Index columns);

/// Adds those sums to `terms` rows of totals.
void add_sums(double* totals, const float* sums, Index terms, Index columns);

/// The sum of each column, for each set of rows.
std::vector<double> column_sums(const AnyMatrix& matrix, Index sets = 1);

/// A tensor that has its channels inside, with a row for each pixel.
inline AnyMatrix pixels_of(const Operand& x) {
  return x.present() ? AnyMatrix{x.numbers, x.count() / x.shape[1], x.shape[1], x.shape[1]} : AnyMatrix();
}

}  // namespace cpu_kernels
