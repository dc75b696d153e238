// Products on AVX2, in tiles of four rows by three vectors. Those need fewer loads than six rows by two, and
// with so few multiply-adds in a step, a core is short of time to issue all else: the more so if it runs a
// second thread.
#include "product/tile.h"

namespace cpu_kernels {
namespace {

/// With a packed b, all addresses in the inner loop are constant offsets.
template <bool Packed>
class BroadTiles {
 public:
  BroadTiles(const Product& product, Index panels)
      : p_(product), panels_(panels), share_(round_up(divide_up(p_.a.columns, panels * 2 / 3), line)) {}

  HWY_INLINE void compute_rows(Index row) {
    fetched_a_ = 0;
    Index panel = 0;
    for (; panel + 3 <= panels_; panel += 3) {
      tile<0, 3>(row, panel);
      tile<1, 3>(row, panel + 1);
    }
    for (; panel < panels_; ++panel) tile<0, 2>(row, panel);
  }

 private:
  /// The steps of the inner loop.
  static constexpr Index group = 8;

  /// It begins at this vector of the panel.
  template <Index First, Index Vectors>
  HWY_INLINE void tile(Index row, Index panel) {
    const auto place = [&](const Panels& in, Index i, Index j) {
      return in.data + (i * in.row_stride) + ((panel + ((First + j) / 2)) * in.panel_stride) +
             ((First + j) % 2 * lanes);
    };
    std::array<std::array<Vec, Vectors>, broad_rows> sums;
    const auto for_each_sum = [&](const auto& body) {
      unrolled<broad_rows>([&](auto i) { unrolled<Vectors>([&](auto j) { body(sums[i][j], row + i, j); }); });
    };
    for_each_sum([](Vec& sum, Index /*i*/, Index /*j*/) { sum = splat(0); });
    unrolled<broad_rows>([&](auto i) {
      prefetch(place(p_.c, row + i, 0), 0);
      prefetch(place(p_.c, row + i, Vectors - 1), lanes - 1);
    });
    const Index a_row = p_.a.row_stride;
    const Index b_step = Packed ? line : p_.b.row_stride;
    // Each tile fetches its share of the next rows of a.
    for (const Index end = std::min(fetched_a_ + share_, p_.a.columns); fetched_a_ < end;
         fetched_a_ += line) {
      unrolled<broad_rows>(
          [&](auto i) { prefetch(p_.a.data, ((row + broad_rows + i) * a_row) + fetched_a_); });
    }

    const float* a = p_.a.data + (row * a_row);
    const float* b = place(p_.b, 0, -First);
    const float* next_b = Vectors == 2 ? b : b + p_.b.panel_stride;
    const auto step = [&](Index k) {
      std::array<Vec, Vectors> across;
      unrolled<Vectors>([&](auto j) {
        across[j] = load((First + j < 2 ? b : next_b) + (k * b_step) + ((First + j) % 2 * lanes));
      });
      unrolled<broad_rows>([&](auto i) {
        const Vec factor = splat(a[(i * a_row) + k]);
        unrolled<Vectors>([&](auto j) { add_product(sums[i][j], factor, across[j]); });
      });
    };
    const auto advance = [&](Index steps) {
      a += steps;
      b += steps * b_step;
      next_b += steps * b_step;
    };
    for (Index left = p_.a.columns / group; left > 0; --left, advance(group)) unrolled<group>(step);
    for (Index left = p_.a.columns % group; left > 0; --left, advance(1)) step(0);
    if (p_.addend.data != nullptr)
      for_each_sum([&](Vec& sum, Index i, Index j) { sum += load(place(p_.addend, i, j)); });
    for_each_sum([&](const Vec& sum, Index i, Index j) { store(place(p_.c, i, j), sum); });
  }

  Product p_;
  Index panels_;
  Index share_;
  Index fetched_a_ = 0;
};

template <bool Packed>
HWY_FLATTEN void compute_with(const Product& product, Index rows, Index panels) {
  BroadTiles<Packed> tiles(product, panels);
  for (Index row = 0; row < rows; row += broad_rows) tiles.compute_rows(row);
}

}  // namespace

void compute_in_broad_tiles(const Product& product, Index rows, Index panels) {
  if constexpr (has_broad_tiles) {
    (product.b.row_stride == line ? compute_with<true> : compute_with<false>)(product, rows, panels);
  }
}

}  // namespace cpu_kernels
