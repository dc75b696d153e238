#include "product.h"

#include <cmath>

namespace cpu_kernels {
namespace {

/// A tile is six rows of some panels. It takes 12 of AVX2's 16 registers, and 24 of NEON's or AVX-512's 32.
constexpr Index tile_rows = 6;
constexpr Index tile_panels = wide_vectors ? 4 : 1;
constexpr Index panel_vectors = line / lanes;
/// The steps of a wide tile between two groups of prefetches: about 200 cycles.
constexpr Index stretch_depth = 16;

/// Fetches a stretch of memory into the second-level cache in even steps.
struct Trickle {
  Trickle(std::span<const float> memory, Index steps)
      : address(reinterpret_cast<intptr_t>(memory.data())),
        step(divide_up(static_cast<Index>(memory.size_bytes()), steps)) {}

  void fetch() {
    __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);  // NOLINT(performance-no-int-to-ptr)
    address += step;
  }

  intptr_t address;
  Index step;
};

/// `Rows` rows of c in `Width` panels.
template <Index Rows, Index Width, bool Trickles>
class Tile {
 public:
  HWY_INLINE Tile(const Product& product, Index first_row, Index column)
      : p_(&product),
        first_row_(first_row),
        column_(column),
        c_(product.c.from(first_row, column)),
        addend_(product.addend.from(first_row, column)) {
    for_each_sum([](Vec& sum, Index /*row*/, Index /*vector*/) { sum = splat(0); });
  }

  /// Adds the product of one pair, and meanwhile fetches this range of the next rows of a.
  HWY_INLINE void add(Index pair, Range upcoming_a, Trickle& trickle) {
    const Index depth = p_->a.columns;
    const float* const first_a = p_->a.row(first_row_) + (pair * p_->a_stride);
    const float* a = first_a;
    const float* b = p_->b.from(0, column_).data + (pair * p_->b_stride);
    const auto fetch_a = [&](Index k) {
      fetch_rows(first_a, (Rows * p_->a.row_stride) + k, p_->a.row_stride);
    };
    if (!wide_vectors || depth < 2 * tile_panels * stretch_depth) {
      if (pair == 0) unrolled<Width>([&](auto panel) { fetch_panel(c_, panel); });
      for (Index k = upcoming_a.begin; k < upcoming_a.end; k += line) fetch_a(k);
      advance(a, b, depth, trickle);
      return;
    }
    // A wide tile needs so many lines that asking for all at once would stall its loads.
    const Index of_c = pair == 0 ? Width : 0;
    for (Index stretch = 0, k = upcoming_a.begin; stretch * stretch_depth < depth; ++stretch) {
      if (stretch < of_c) {
        fetch_panel(c_, stretch);
      } else if (stretch < 2 * of_c && addend_.data != c_.data && addend_.row_stride > line) {
        fetch_panel(addend_, stretch - of_c);
      } else if (k < upcoming_a.end) {
        fetch_a(std::exchange(k, k + line));
      }
      advance(a, b, std::min(stretch_depth, depth - (stretch * stretch_depth)), trickle);
    }
  }

  /// Only `last_width` columns of the last panel exist.
  HWY_INLINE void finish(Index last_width) {
    const auto width = [&](Index vector) {
      return (vector / panel_vectors) + 1 < Width ? lanes : last_width - (vector % panel_vectors * lanes);
    };
    const auto place = [](const Panels& in, Index row, Index vector) {
      return in.data + (row * in.row_stride) + offset(in.panel_stride, vector);
    };
    if (addend_.data != nullptr)
      for_each_sum([&](Vec& sum, Index i, Index j) { sum += load(place(addend_, i, j), width(j)); });
    for_each_sum([&](const Vec& sum, Index i, Index j) { store(place(c_, i, j), sum, width(j)); });
  }

 private:
  static constexpr Index vectors = Width * panel_vectors;

  static HWY_INLINE Index offset(Index panel_stride, Index vector) {
    return (vector / panel_vectors * panel_stride) + (vector % panel_vectors * lanes);
  }
  static HWY_INLINE void fetch_rows(const float* from, Index start, Index stride) {
    unrolled<Rows>([&](auto i) { prefetch<wide_vectors ? 2 : 3>(from, start + (i * stride)); });
  }
  static HWY_INLINE void fetch_panel(const Panels& of, Index panel) {
    fetch_rows(of.data, (panel * of.panel_stride) + line - 1, of.row_stride);
  }

  template <class Body>
  HWY_INLINE void for_each_sum(const Body& body) {
    unrolled<Rows>([&](auto i) { unrolled<vectors>([&](auto j) { body(sums_[i][j], i, j); }); });
  }

  HWY_INLINE void advance(const float*& a, const float*& b, Index steps, Trickle& trickle) {
    const Index a_row = p_->a.row_stride;
    const Index a_step = p_->a.column_stride;
    const Index b_step = p_->b.row_stride;
    const Index b_panel = p_->b.panel_stride;
#pragma GCC unroll 2
    for (Index k = 0; k < steps; ++k, a += a_step, b += b_step) {
      if constexpr (Trickles) trickle.fetch();
      std::array<Vec, vectors> row;
      unrolled<vectors>([&](auto j) { row[j] = load(b + offset(b_panel, j)); });
      unrolled<Rows>([&](auto i) {
        const Vec factor = splat(a[i * a_row]);
        unrolled<vectors>([&](auto j) { sums_[i][j] = hn::MulAdd(factor, row[j], sums_[i][j]); });
      });
    }
  }

  const Product* p_;
  Index first_row_;
  Index column_;
  Panels c_;
  Panels addend_;
  std::array<std::array<Vec, vectors>, Rows> sums_;
};

/// Computes `Rows` rows of c. Those of a stay in the first-level cache while the panels of b go by.
template <Index Rows, bool Trickles = false>
HWY_FLATTEN Trickle compute_rows(const Product& p, Index first_row, Trickle trickle) {
  const Index panels = divide_up(p.columns, line);
  // Each panel fetches its share of the next rows of a.
  const Index share = p.a.column_stride == 1 ? round_up(divide_up(p.a.columns, panels), line) : 0;
  for (Index panel = 0, width = 0; panel < panels; panel += width) {
    // One panel by itself could not hide the latency of a multiply-add.
    const Index left = panels - panel;
    width = left <= tile_panels ? left : std::clamp<Index>(left - 2, 1, tile_panels);
    const Range upcoming_a{panel * share, std::min((panel + width) * share, p.a.columns)};
    unrolled<tile_panels>([&](auto fewer) {
      if (width != tile_panels - fewer) return;
      Tile<Rows, tile_panels - fewer, Trickles> tile(p, first_row, panel * line);
      for (Index pair = 0; pair < p.pairs; ++pair) tile.add(pair, upcoming_a, trickle);
      (panel + width) * line <= p.columns ? tile.finish(line) : tile.finish(p.columns % line);
    });
  }
  return trickle;
}

float* element(const Panels& panels, Index row, Index column) {
  return panels.data + (row * panels.row_stride) + (column / line * panels.panel_stride) + (column % line);
}

/// The columns from `first` on, which begins a vector, one number at a time.
void pack_elements(const Matrix from, const Panels to, Index first) {
  for (Index j = std::max(first, from.columns / lanes * lanes); j < round_up(from.columns, line);
       j += lanes) {
    float* target = element(to, 0, j);
    for (Index i = 0; i < from.rows; ++i) store(target + (i * to.row_stride), splat(0));
  }
  for (Index j = first; j < from.columns; ++j) {
    const float* source = from.data + (j * from.column_stride);
    float* target = element(to, 0, j);
    for (Index i = 0; i < from.rows; ++i) target[i * to.row_stride] = source[i * from.row_stride];
  }
}

HWY_FLATTEN void pack_rows(const Matrix from, const Panels to) {
  for (Index i = 0; i < from.rows; ++i) {
    const float* row = from.data + (i * from.row_stride);
    float* panel = to.data + (i * to.row_stride);
    for (Index j = 0; j < from.columns; j += line, panel += to.panel_stride) {
      prefetch(row, (4 * from.row_stride) + j);
      unrolled<panel_vectors>([&](auto v) {
        store(panel + (v * lanes), load(row + j + (v * lanes), from.columns - j - (v * lanes)));
      });
    }
  }
}

HWY_FLATTEN void pack_columns(const Matrix from, const Panels to) {
  const Index columns = from.rows < 4 ? 0 : from.columns / lanes * lanes;
  for (Index j = 0; j < columns; j += lanes) {
    const float* source = from.data + (j * from.column_stride);
    float* target = element(to, 0, j);
    for (Index next = 0; next < from.rows; next += 4) {
      const Index i = std::min(next, from.rows - 4);
      if (next % line == 0)
        unrolled<lanes>([&](auto k) { prefetch(source, ((lanes + k) * from.column_stride) + i); });
      const Columns four = load_columns(source + i, from.column_stride);
      unrolled<4>([&](auto k) { store(target + ((i + k) * to.row_stride), four[k]); });
    }
  }
  pack_elements(from, to, columns);
}

/// Fills the last panel up with zeros.
void pack(const Matrix& from, const Panels& to) {
  if (from.column_stride == 1) {
    pack_rows(from, to);
  } else if (from.row_stride == 1) {
    pack_columns(from, to);
  } else {
    pack_elements(from, to, 0);
  }
}

void sum_rows(const Matrix& matrix, float* sums, bool add) {
  for (Index i = 0; i < matrix.rows; ++i)
    sums[i] = (add ? sums[i] : 0) + static_cast<float>(sum(matrix.row(i), matrix.columns));
}

/// How b is cut into blocks that take a good half of the second-level cache.
struct Blocks {
  Blocks(const Matrix& a, Index width)
      : packs_a(a.column_stride != 1),
        depths(Split::at_most({0, a.columns}, most_depth(packs_a), line)),
        columns(Split::at_most({0, width},
                               std::min<Index>(((wide_vectors ? 192 : 72) << 10) / depths.longest(),
                                               wide_vectors && packs_a ? 768 : 512),
                               tile_panels * line)) {}

  /// Deep blocks pass over c less often, and wide ones pack a less often.
  static Index most_depth(bool packing) {
    if (!wide_vectors) return 384;
    return packing ? 256 : 512;
  }

  bool packs_a;
  Split depths;
  Split columns;
};

/// The rows and columns of the tasks. Those that share columns each pack them, and those that share
/// rows each read or pack those. Where that costs little, there are several for each thread, so that
/// none waits long for one that is held up.
std::array<Split, 2> grid_for(const Matrix& a, const Matrix& b) {
  const Index work = a.rows * a.columns * b.columns;
  const Index threads = threads_for(work);
  const Index unit = b.columns < 2 * tile_panels * line ? line : tile_panels * line;
  std::array best{Split({0, a.rows}, 1), Split({0, b.columns}, 1)};
  double least = INFINITY;
  for (Index each = 1; threads > 1 && each <= std::clamp<Index>(work / threads >> 24, 1, 4); ++each) {
    for (Index across = 1; across <= each * threads; ++across) {
      const Split rows({0, a.rows}, each * threads / across, tile_rows);
      const Split columns({0, b.columns}, across, unit);
      const Index height = rows.longest();
      const Index width = columns.longest();
      const Index task = ((height + 24) * width) +
                         (height * Blocks(a, width).columns.count() * (a.column_stride == 1 ? 4 : 16));
      const auto turns = static_cast<double>(divide_up(rows.count() * columns.count(), threads));
      const double time = static_cast<double>(task) * (turns + 0.15);
      if (time >= least) continue;
      least = time;
      best = {rows, columns};
    }
  }
  return best;
}

}  // namespace

void compute(const Product& product) {
  static constexpr std::array by_rows{compute_rows<1>, compute_rows<2>, compute_rows<3>,
                                      compute_rows<4>, compute_rows<5>, compute_rows<6>};
  const Index steps = divide_up(product.columns, tile_panels * line) * product.pairs * product.a.columns;
  Trickle trickle(product.upcoming, std::max<Index>((product.a.rows / tile_rows) - 1, 1) * steps);
  for (Index row = 0; row < product.a.rows;) {
    // Fewer than four rows could not hide the latency of a multiply-add.
    const Index left = product.a.rows - row;
    const Index rows = left <= tile_rows ? left : std::min(left / 2, tile_rows);
    const bool trickles = rows == tile_rows && trickle.step > 0;
    trickle = (trickles ? compute_rows<tile_rows, true> : by_rows[rows - 1])(product, row, trickle);
    row += rows;
  }
}

Panels packed(const Matrix& matrix, Scratch& scratch) {
  const Index panel = skewed(matrix.rows * line);
  const Panels copy{scratch.reserve(panel * divide_up(matrix.columns, line)), line, panel};
  pack(matrix, copy);
  return copy;
}

void multiply(const Matrix& a, const Matrix& b, const Panels& c, const Panels& addend, const Extras& extras) {
  thread_local Scratch for_a;
  thread_local Scratch for_b;
  const Blocks blocks(a, b.columns);
  const auto& [packs_a, depths, columns] = blocks;
  const Split rows =
      Split::at_most({0, a.rows}, packs_a || extras.finish ? 8 * tile_rows : a.rows + tile_rows, tile_rows);
  for (Index j = 0; j < columns.count(); ++j) {
    for (Index k = 0; k < depths.count(); ++k) {
      const Index depth = depths[k].size();
      const Panels right = packed(b.block(depths[k], columns[j]), for_b);
      for (Index i = 0; i < rows.count(); ++i) {
        Matrix left = a.block(rows[i], depths[k]);
        if (packs_a) {
          const Panels copy{for_a.reserve(left.rows * skewed(depth)), skewed(depth)};
          pack(left, copy);
          left = {copy.data, left.rows, depth, copy.row_stride};
        }
        if (j == 0 && extras.row_sums != nullptr) sum_rows(left, extras.row_sums + rows[i].begin, k > 0);
        const Panels target = c.from(rows[i].begin, columns[j].begin);
        compute({left, right, target, columns[j].size(),
                 k == 0 ? addend.from(rows[i].begin, columns[j].begin) : target});
        if (k + 1 == depths.count() && extras.finish) extras.finish(rows[i], columns[j]);
      }
    }
  }
}

SharedProduct::SharedProduct(const Matrix& a, const Matrix& b, const Panels& c, const Panels& addend,
                             Extras extras)
    : a_(a), b_(b), c_(c), addend_(addend), extras_(std::move(extras)), grid_(grid_for(a, b)) {}

void SharedProduct::run(Index task) const {
  const auto& [rows, columns] = grid_;
  const Range down = rows[task / columns.count()];
  const Range across = columns[task % columns.count()];
  Extras own;
  if (extras_.row_sums != nullptr && across.begin == 0) own.row_sums = extras_.row_sums + down.begin;
  if (extras_.finish) {
    own.finish = [&](Range its_rows, Range its_columns) {
      extras_.finish(its_rows + down.begin, its_columns + across.begin);
    };
  }
  multiply(a_.block(down, {0, a_.columns}), b_.block({0, b_.rows}, across), c_.from(down.begin, across.begin),
           addend_.from(down.begin, across.begin), own);
}

void multiply_in_parallel(const Matrix& a, const Matrix& b, const Panels& c, const Panels& addend,
                          Extras extras) {
  const SharedProduct product(a, b, c, addend, std::move(extras));
  run_tasks(product.count(), [&](Index task) { product.run(task); });
}

}  // namespace cpu_kernels
