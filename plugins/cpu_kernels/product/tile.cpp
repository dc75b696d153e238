// The innermost loops of a product on vectors that are narrower than a cache line.
#include "product/tile.h"

namespace cpu_kernels {
namespace {

/// Fetches a stretch of memory into the second-level cache in even steps.
struct Trickle {
  Trickle(const AnyMatrix& row, Index steps)
      : address(reinterpret_cast<intptr_t>(row.data.address())),
        step(divide_up(row.columns * row.data.bytes_each(), steps)) {}

  void fetch() {
    __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);  // NOLINT(performance-no-int-to-ptr)
    address += step;
  }

  intptr_t address;
  Index step;
};

/// `Rows` rows of c in one panel, or in its first vector.
template <Index Rows, bool Trickles, Index Vectors = panel_vectors>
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
    const float* a = p_->a.row(first_row_) + (pair * p_->a_stride);
    if (pair == 0) fetch_rows(c_.data, line - 1, c_.row_stride);
    for (Index k = upcoming_a.begin; k < upcoming_a.end; k += line)
      fetch_rows(a, (Rows * p_->a.row_stride) + k, p_->a.row_stride);
    advance(a, p_->b.from(0, column_).data + (pair * p_->b_stride), trickle);
  }

  /// Only so many of its columns exist.
  HWY_INLINE void finish(Index columns) {
    const auto width = [&](Index vector) { return columns - (vector * lanes); };
    const auto place = [](const Panels& in, Index row, Index vector) {
      return in.data + (row * in.row_stride) + (vector * lanes);
    };
    if (addend_.data != nullptr)
      for_each_sum([&](Vec& sum, Index i, Index j) { sum += load(place(addend_, i, j), width(j)); });
    for_each_sum([&](const Vec& sum, Index i, Index j) { store(place(c_, i, j), sum, width(j)); });
  }

 private:
  static HWY_INLINE void fetch_rows(const float* from, Index start, Index stride) {
    unrolled<Rows>([&](auto i) { prefetch(from, start + (i * stride)); });
  }

  template <class Body>
  HWY_INLINE void for_each_sum(const Body& body) {
    unrolled<Rows>([&](auto i) { unrolled<Vectors>([&](auto j) { body(sums_[i][j], i, j); }); });
  }

  HWY_INLINE void advance(const float* a, const float* b, Trickle& trickle) {
    const Index steps = p_->a.columns;
    const Index a_row = p_->a.row_stride;
    const Index a_step = p_->a.column_stride;
    const Index b_step = p_->b.row_stride;
#pragma GCC unroll 2
    for (Index k = 0; k < steps; ++k, a += a_step, b += b_step) {
      if constexpr (Trickles) trickle.fetch();
      std::array<Vec, Vectors> row;
      unrolled<Vectors>([&](auto j) { row[j] = load(b + (j * lanes)); });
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
  for (Index panel = 0; panel < panels; ++panel) {
    const Range upcoming_a{panel * share, std::min((panel + 1) * share, p.a.columns)};
    const Index left = p.columns - (panel * line);
    const auto run = [&]<class Kind>(std::type_identity<Kind>) {
      Kind tile(p, first_row, panel * line);
      for (Index pair = 0; pair < p.pairs; ++pair) tile.add(pair, upcoming_a, trickle);
      left >= line ? tile.finish(line) : tile.finish(left);
    };
    left <= lanes ? run(std::type_identity<Tile<Rows, Trickles, 1>>())
                  : run(std::type_identity<Tile<Rows, Trickles>>());
  }
  return trickle;
}

void compute_in_tiles(const Product& product) {
  static constexpr std::array by_rows{compute_rows<1>, compute_rows<2>, compute_rows<3>,
                                      compute_rows<4>, compute_rows<5>, compute_rows<6>};
  const Index steps = divide_up(product.columns, line) * product.pairs * product.a.columns;
  Trickle trickle(product.upcoming.empty() ? AnyMatrix() : product.upcoming.front(),
                  std::max<Index>((product.a.rows / tile_rows) - 1, 1) * steps);
  for (Index row = 0; row < product.a.rows;) {
    const Index rows = tile_height(product.a.rows - row);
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
  if constexpr (wide_vectors) {
    compute_in_wide_tiles(product);
    return;
  }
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
