// Sharing a product among threads.
#include <cmath>

#include "product/blocks.h"
#include "product/product.h"

namespace cpu_kernels {
namespace {

/// The rows, columns and depths of the tasks.
struct Grid {
  Split rows;
  Split columns;
  Split depths;

  Index count() const { return rows.count() * columns.count() * depths.count(); }

  /// In the time of a multiply-add. Tasks that share columns each pack them, those that share rows each read
  /// or pack those, and those that share both leave sums to be added.
  double time(const AnyMatrix& a, Index threads) const {
    const Index height = rows.longest();
    const Index width = columns.longest();
    const Index step = ((height + 24) * width) +
                       (height * Blocks(a, width).columns.count() * (a.column_stride == 1 ? 4 : 16));
    const Index task =
        (step * depths.longest()) + (depths.count() > 1 ? (48 * height * width) + (1 << 16) : 0);
    return static_cast<double>(task) * (static_cast<double>(divide_up(count(), threads)) + 0.3);
  }
};

/// Where that costs little, there are several tasks for each thread, so that none waits long for one that is
/// held up.
Grid grid_for(const Multiplication& product) {
  const AnyMatrix& a = product.a;
  const Index columns = product.b.columns;
  const Index work = a.rows * a.columns * columns;
  const Index threads = threads_for(work);
  const Index unit = columns < 2 * column_unit ? line : column_unit;
  const Index deepest = product.extras.finish ? 1 : std::max<Index>(a.columns / 256, 1);
  Grid best{Split({0, a.rows}, 1), Split({0, columns}, 1), Split({0, a.columns}, 1)};
  double least = INFINITY;
  for (Index each = 1; threads > 1 && each <= std::clamp<Index>(work / threads >> 23, 1, 8); ++each) {
    for (Index deep = 1; deep <= std::min(deepest, each * threads); deep *= 2) {
      const Index flat = each * threads / deep;
      for (Index across = 1; across <= flat; across = (flat / (flat / across)) + 1) {
        const Index down = flat / across;
        const Grid grid{Split({0, a.rows}, down, row_unit), Split({0, columns}, flat / down, unit),
                        Split({0, a.columns}, deep, line)};
        if (const double time = grid.time(a, threads); time < least) {
          least = time;
          best = grid;
        }
      }
    }
  }
  return best;
}

class SharedProduct {
 public:
  explicit SharedProduct(const Multiplication& product)
      : whole_(&product),
        grid_(grid_for(product)),
        first_apart_(grid_.depths.count() > 1 && product.c.data.is_narrow() ? 0 : 1) {
    if (grid_.depths.count() > 1) {
      others_ = Operand::make(
          {grid_.depths.count() - first_apart_, product.a.rows + 1, round_up(product.b.columns + 1, line)});
    }
  }

  Index count() const { return grid_.count(); }

  void run(Index task) const {
    const auto& [a, b, c, addend, extras, is_mixed] = *whole_;
    const Index layer = task % grid_.depths.count();
    const Range depth = grid_.depths[layer];
    const Range across = grid_.columns[task / grid_.depths.count() % grid_.columns.count()];
    const Range down = grid_.rows[task / grid_.depths.count() / grid_.columns.count()];
    Multiplication own{a.block(down, depth), b.block(depth, across),
                       sums_of(layer).from(down.begin, across.begin),
                       layer == 0 ? addend.from(down.begin, across.begin) : AnyPanels()};
    own.is_mixed = whole_->rounds();
    std::vector<float> row_sums(extras.row_sums != nullptr && across.begin == 0 && layer > 0 ? down.size()
                                                                                             : 0);
    if (extras.row_sums != nullptr && across.begin == 0)
      own.extras.row_sums = layer == 0 ? extras.row_sums + down.begin : row_sums.data();
    if (extras.column_sums != nullptr && down.begin == 0)
      own.extras.column_sums = (layer == 0 ? extras.column_sums : other_row(layer, a.rows)) + across.begin;
    if (extras.finish) {
      own.extras.finish.body = [&](Range rows, Range columns) {
        extras.finish.body(rows + down.begin, columns + across.begin);
      };
      std::ranges::transform(extras.finish.touched, own.extras.finish.touched.begin(),
                             [&](const AnyMatrix& touched) { return touched.block(down, across); });
    }
    multiply(own);
    for (Index i = down.begin; const float total : row_sums) other_row(layer, i++)[b.columns] = total;
  }

  /// Adds the sums over the later depths to those over the first.
  void finish() const {
    if (grid_.depths.count() == 1) return;
    const auto& [a, b, c, addend, extras, is_mixed] = *whole_;
    run_ranges(a.rows, 16 * b.columns * grid_.depths.count(), [&](Range rows) {
      for (Index i = rows.begin; i < rows.end; ++i) {
        for (Index layer = 1; layer < grid_.depths.count(); ++layer) {
          if (layer > 1) add_to(other_row(1, i), other_row(layer, i), b.columns);
          if (extras.row_sums != nullptr) extras.row_sums[i] += other_row(layer, i)[b.columns];
          if (extras.column_sums != nullptr && i == 0)
            add_to(extras.column_sums, other_row(layer, a.rows), b.columns);
        }
        add_to(sums_of(0).from(i, 0).data, other_row(1, i), b.columns);
        if (first_apart_ == 0) copy(c.from(i, 0).data, other_row(0, i), b.columns);
      }
    });
  }

 private:
  float* other_row(Index layer, Index row) const {
    return others_.data + ((layer - first_apart_) * others_.strides[0]) + (row * others_.shape[2]);
  }
  AnyPanels sums_of(Index layer) const {
    return layer < first_apart_ ? whole_->c : AnyPanels{other_row(layer, 0), others_.shape[2]};
  }

  const Multiplication* whole_;
  Grid grid_;
  Index first_apart_;  ///< The first depth is summed in c itself, unless that would round it.
  /// For each depth from that one on: its c, with the row sums in one more column and the column sums in one
  /// more row.
  Operand others_;
};

}  // namespace

void multiply_in_parallel(std::initializer_list<Multiplication> products) {
  std::vector<SharedProduct> all;
  Index tasks = 0;
  Index work = 0;
  for (const Multiplication& product : products) {
    if (product.c.data == nullptr) continue;
    tasks += all.emplace_back(product).count();
    work += product.a.rows * product.a.columns * product.b.columns;
  }
  run_tasks_for(work, tasks, [&](Index task) {
    auto product = all.begin();
    for (; task >= product->count(); ++product) task -= product->count();
    product->run(task);
  });
  for (const SharedProduct& product : all) product.finish();
}

}  // namespace cpu_kernels
