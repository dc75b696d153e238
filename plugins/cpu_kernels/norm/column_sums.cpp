#include "norm/column_sums.h"

namespace cpu_kernels {

std::vector<double> RowTasks::sum(Index width, const std::function<void(Index, Range, double*)>& add) const {
  // Totals of different tasks share no cache line.
  const Index stride = width + line;
  const Operand memory = Operand::make({sets_ * parts(), stride}, DType::f64);
  auto* of_tasks = static_cast<double*>(memory.memory);
  // Other passes go forwards. So this one begins with what the last left in the cache, and leaves there what
  // the next begins with.
  run_tasks_for(work_, sets_ * parts(), [&](Index index) {
    const Index task = (sets_ * parts()) - 1 - index;
    std::fill_n(of_tasks + (task * stride), width, 0.0);
    const Split stretches = Split::at_most(rows_in(task), 256, 4);
    for (Index i = 0; i < stretches.count(); ++i)
      add(task / parts(), stretches[i], of_tasks + (task * stride));
  });
  std::vector<double> totals(sets_ * width);
  run_ranges(width, 16 * sets_ * parts(), [&](Range columns) {
    for (Index task = 0; task < sets_ * parts(); ++task) {
      double* total = totals.data() + (task / parts() * width);
      for (Index j = columns.begin; j < columns.end; ++j) total[j] += of_tasks[(task * stride) + j];
    }
  });
  return totals;
}

float* zeroed_sums(Index terms, Index columns) {
  thread_local Scratch scratch;
  const Index count = terms * round_up(columns, lanes);
  return std::fill_n(scratch.reserve(count), count, 0.0F) - count;
}

void add_sums(double* totals, const float* sums, Index terms, Index columns) {
  for (Index term = 0; term < terms; ++term) {
    for (Index j = 0; j < columns; ++j)
      totals[(term * columns) + j] += sums[(term * round_up(columns, lanes)) + j];
  }
}

std::vector<double> column_sums(const AnyMatrix& matrix, Index sets) {
  return RowTasks(matrix, sets).sum(matrix.columns, [&](Index /*set*/, Range rows, double* totals) {
    float* sums = zeroed_sums(1, matrix.columns);
    add_rows<1>(rows, matrix.columns, sums,
                [matrix](Index i, Index j, Index n) { return std::array{load(matrix.row(i) + j, n)}; });
    add_sums(totals, sums, 1, matrix.columns);
  });
}

}  // namespace cpu_kernels
