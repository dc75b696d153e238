#include "product/tile.h"

namespace cpu_kernels {
namespace {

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

/// `Rows` rows of c in `Width` panels, or in the first vector of one.
template <Index Rows, Index Width, bool Trickles, Index Vectors = Width * panel_vectors>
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
    if (!wide_vectors || depth < 2 * tile_panels * stretch_steps) {
      if (pair == 0) unrolled<Width>([&](auto panel) { fetch_panel(c_, panel); });
      for (Index k = upcoming_a.begin; k < upcoming_a.end; k += line) fetch_a(k);
      advance(a, b, depth, trickle);
      return;
    }
    // A wide tile needs so many lines that asking for all at once would stall its loads.
    const Index of_c = pair == 0 ? Width : 0;
    for (Index stretch = 0, k = upcoming_a.begin; stretch * stretch_steps < depth; ++stretch) {
      if (stretch < of_c) {
        fetch_panel(c_, stretch);
      } else if (stretch < 2 * of_c && addend_.data != c_.data && addend_.row_stride > line) {
        fetch_panel(addend_, stretch - of_c);
      } else if (k < upcoming_a.end) {
        fetch_a(std::exchange(k, k + line));
      }
      advance(a, b, std::min(stretch_steps, depth - (stretch * stretch_steps)), trickle);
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
    unrolled<Rows>([&](auto i) { unrolled<Vectors>([&](auto j) { body(sums_[i][j], i, j); }); });
  }

  HWY_INLINE void advance(const float*& a, const float*& b, Index steps, Trickle& trickle) {
    const Index a_row = p_->a.row_stride;
    const Index a_step = p_->a.column_stride;
    const Index b_step = p_->b.row_stride;
    const Index b_panel = p_->b.panel_stride;
#pragma GCC unroll 2
    for (Index k = 0; k < steps; ++k, a += a_step, b += b_step) {
      if constexpr (Trickles) trickle.fetch();
      std::array<Vec, Vectors> row;
      unrolled<Vectors>([&](auto j) { row[j] = load(b + offset(b_panel, j)); });
      unrolled<Rows>([&](auto i) {
        const Vec factor = splat(a[i * a_row]);
        unrolled<Vectors>([&](auto j) { sums_[i][j] = hn::MulAdd(factor, row[j], sums_[i][j]); });
      });
    }
  }

  const Product* p_;
  Index first_row_;
  Index column_;
  Panels c_;
  Panels addend_;
  std::array<std::array<Vec, Vectors>, Rows> sums_;
};

/// Computes `Rows` rows of c. Those of a stay in the first-level cache while the panels of b go by.
template <Index Rows, bool Trickles = false>
HWY_FLATTEN Trickle compute_rows(const Product& p, Index first_row, Trickle trickle) {
  const Index panels = divide_up(p.columns, line);
  // Each panel fetches its share of the next rows of a.
  const Index share = p.a.column_stride == 1 ? round_up(divide_up(p.a.columns, panels), line) : 0;
  for (Index panel = 0, width = 0; panel < panels; panel += width) {
    width = tile_width(panels - panel);
    const Range upcoming_a{panel * share, std::min((panel + width) * share, p.a.columns)};
    const auto run = [&]<class Kind>(std::type_identity<Kind>) {
      Kind tile(p, first_row, panel * line);
      for (Index pair = 0; pair < p.pairs; ++pair) tile.add(pair, upcoming_a, trickle);
      (panel + width) * line <= p.columns ? tile.finish(line) : tile.finish(p.columns % line);
    };
    if (!wide_vectors && p.columns - (panel * line) <= lanes) {
      run(std::type_identity<Tile<Rows, 1, Trickles, 1>>());
      break;
    }
    unrolled<tile_panels>([&](auto fewer) {
      if (width == tile_panels - fewer) run(std::type_identity<Tile<Rows, tile_panels - fewer, Trickles>>());
    });
  }
  return trickle;
}

void compute_in_tiles(const Product& product) {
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

Product part_of(Product product, Range rows, Range columns) {
  product.a = product.a.block(rows, {0, product.a.columns});
  product.b = product.b.from(0, columns.begin);
  product.c = product.c.from(rows.begin, columns.begin);
  product.addend = product.addend.from(rows.begin, columns.begin);
  product.columns = columns.size();
  return product;
}

}  // namespace

void compute(const Product& product) {
  // One or two rows by themselves could not hide the latency of a multiply-add.
  const Index left = product.a.rows % broad_rows;
  const Index rows = product.a.rows - (left == 1 || left == 2 ? left + broad_rows : left);
  const Index columns = product.columns / line * line;
  // Where b comes straight from a further cache, six rows do more with each of its lines.
  if (!has_broad_tiles || rows <= 0 || columns < 2 * line || product.a.column_stride != 1 ||
      product.pairs > 1 || !product.upcoming.empty()) {
    compute_in_tiles(product);
    return;
  }
  compute_in_broad_tiles(product, rows, columns / line);
  if (columns < product.columns) compute_in_tiles(part_of(product, {0, rows}, {columns, product.columns}));
  if (left > 0) compute_in_tiles(part_of(product, {rows, product.a.rows}, {0, product.columns}));
}

}  // namespace cpu_kernels
