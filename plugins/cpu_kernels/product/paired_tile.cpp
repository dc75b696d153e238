// The innermost loops of a product of bfloat16. Each instruction does two multiply-adds in a lane.
#include "product/pairs.h"
#include "product/upcoming.h"

namespace cpu_kernels {
namespace {

HWY_INLINE void add_pairs(Vec& sum, Vec a, Vec b) {
#if HWY_TARGET == HWY_AVX3
  auto raw = sum.raw;
  asm volatile("vdpbf16ps %2, %1, %0" : "+v"(raw) : "v"(a.raw), "v"(b.raw));
  sum = Vec{raw};
#else
  const hn::Repartition<hwy::bfloat16_t, Floats> halves;
  sum += hn::WidenMulPairwiseAdd(Floats(), hn::BitCast(halves, a), hn::BitCast(halves, b));
#endif
}

/// `Width` panels in the rows from `first` on. Where those are too few, the last is computed again.
template <Index Width>
HWY_NOINLINE HWY_FLATTEN void paired_tile(const PairedProduct& p, Index first, Index column,
                                          Upcoming& upcoming) {
  const Index rows = std::min(tile_rows, p.a.rows - first);
  const AnyPanels c = p.c.from(first, column);
  const AnyPanels addend = p.addend.from(first, column);
  std::array<const float*, tile_rows> a;
  std::array<std::array<Vec, Width>, tile_rows> sums;
  unrolled<tile_rows>([&](auto i) {
    a[i] = p.a.row(first + std::min<Index>(i, rows - 1));
    unrolled<Width>([&](auto j) { sums[i][j] = splat(0); });
  });
  const auto fetch_panel = [](const AnyPanels& of, Index panel) {
    unrolled<tile_rows>(
        [&](auto i) { prefetch<2>(of.data, (i * of.row_stride) + (panel * of.panel_stride) + line - 1); });
  };

  const float* b = p.b.from(0, column).data;
  const Index b_panel = p.b.panel_stride;
  const Index a_step = p.a.pair_stride;
  for (Index stretch = 0, k = 0; stretch * stretch_steps < p.a.pairs; ++stretch) {
    if (stretch < Width) {
      fetch_panel(c, stretch);
    } else if (stretch < 2 * Width && addend.data != c.data && addend.row_stride > line) {
      fetch_panel(addend, stretch - Width);
    }
    upcoming.fetch();
    const Index end = std::min((stretch + 1) * stretch_steps, p.a.pairs) * a_step;
#pragma GCC unroll 2
    for (; k < end; k += a_step, b += line) {
      std::array<Vec, Width> across;
      unrolled<Width>([&](auto j) { across[j] = load(b + (j * b_panel)); });
      unrolled<tile_rows>([&](auto i) {
        const Vec factors = splat(a[i][k]);
        unrolled<Width>([&](auto j) { add_pairs(sums[i][j], factors, across[j]); });
      });
    }
  }

  const Index last_width = p.columns - column - ((Width - 1) * line);
  const auto for_each_sum = [&](const AnyPanels& in, const auto& body) {
    in.data.visit([&](auto* data) {
      unrolled<tile_rows>([&](auto i) {
        if (i >= rows) return;
        unrolled<Width>([&](auto j) {
          body(sums[i][j], data + (i * in.row_stride) + (j * in.panel_stride),
               j + 1 < Width ? lanes : last_width);
        });
      });
    });
  };
  if (addend.data != nullptr) for_each_sum(addend, [](Vec& sum, auto* at, Index n) { sum += load(at, n); });
  for_each_sum(c, [](const Vec& sum, auto* at, Index n) { store(at, sum, n); });
}

}  // namespace

void compute_pairs(const PairedProduct& product) {
  if constexpr (wide_vectors) {
    static constexpr std::array by_width{paired_tile<1>, paired_tile<2>, paired_tile<3>, paired_tile<4>};
    const Index panels = divide_up(product.columns, line);
    // NOLINTNEXTLINE(misc-const-correctness): the tiles move it on.
    Upcoming upcoming(product.upcoming, divide_up(product.a.rows, tile_rows) *
                                            divide_up(panels, tile_panels) *
                                            divide_up(product.a.pairs, stretch_steps));
    for (Index row = 0; row < product.a.rows; row += tile_rows) {
      for (Index panel = 0, width = 0; panel < panels; panel += width) {
        width = tile_width(panels - panel);
        by_width[width - 1](product, row, panel * line, upcoming);
      }
    }
  }
}

}  // namespace cpu_kernels
