// The innermost loops of a product on AVX-512, in float32 or on pairs of bfloat16.
#include "product/tile.h"
#include "product/upcoming.h"

namespace cpu_kernels {
namespace {

/// The steps between two groups of prefetches: about 200 cycles. Asking for all of a tile's lines at once
/// would stall its loads.
constexpr Index stretch_steps = 16;

/// How many of the panels that are `left` a tile takes. One wide panel by itself could not hide the latency
/// of a multiply-add.
constexpr Index tile_width(Index left) {
  return left <= tile_panels ? left : std::clamp<Index>(left - 2, 1, tile_panels);
}

/// Where c or the addend lies, in bytes, since it may be of either type.
struct Sums {
  explicit Sums(const AnyPanels& panels)
      : first(static_cast<std::byte*>(panels.data.address())),
        row_stride(panels.row_stride * panels.data.bytes_each()),
        panel_stride(panels.panel_stride * panels.data.bytes_each()),
        is_narrow(panels.data.is_narrow()) {}

  HWY_INLINE std::byte* at(Index row, Index panel) const {
    return first + (row * row_stride) + (panel * panel_stride);
  }

  std::byte* first;
  Index row_stride;
  Index panel_stride;
  bool is_narrow;
};

/// It goes through c row by row, so six rows of a stay in the first-level cache while the panels of b go by.
template <bool Paired>
class WideTiles {
 public:
  template <class Pointer>
  explicit WideTiles(const ProductInto<Pointer>& product)
      : a_(product.a),
        b_(product.b),
        c_(product.c),
        addend_(product.addend),
        panels_(divide_up(product.columns, line)),
        last_width_(product.columns - ((panels_ - 1) * line)),
        pairs_(product.pairs),
        a_stride_(product.a_stride),
        b_stride_(product.b_stride),
        fetches_addend_(addend_.first != nullptr && addend_.first != c_.first &&
                        product.addend.row_stride > line),
        upcoming_(product.upcoming, std::max<Index>(a_.rows / tile_rows, 1) *
                                        divide_up(panels_, tile_panels) * pairs_ *
                                        divide_up(a_.columns, stretch_steps)) {}

  void run() {
    static constexpr std::array by_rows{&WideTiles::strip<1>, &WideTiles::strip<2>, &WideTiles::strip<3>,
                                        &WideTiles::strip<4>, &WideTiles::strip<5>, &WideTiles::strip<6>};
    for (Index row = 0, rows = 0; row < a_.rows; row += rows) {
      rows = tile_height(a_.rows - row);
      (this->*by_rows[rows - 1])(row);
    }
  }

 private:
  template <Index Rows>
  void strip(Index row) {
    for (Index panel = 0, width = 0; panel < panels_; panel += width) {
      width = tile_width(panels_ - panel);
      unrolled<tile_panels>([&](auto fewer) {
        if (width == tile_panels - fewer) tile<Rows, tile_panels - fewer>(row, panel);
      });
    }
  }

  /// Inlined, it would spill the addresses of all its sums.
  template <Index Rows, Index Width>
  HWY_NOINLINE HWY_FLATTEN void tile(Index row, Index panel) {
    std::array<std::array<Vec, Width>, Rows> sums;
    unrolled<Rows>([&](auto i) { unrolled<Width>([&](auto j) { sums[i][j] = splat(0); }); });
    const bool is_last = panel + Width == panels_;
    const Index next_row = is_last ? row + Rows : row;
    const Index next_panel = is_last ? 0 : panel + Width;
    const Index a_row = a_.row_stride;
    const Index a_step = a_.column_stride;
    const Index b_step = b_.row_stride;
    const Index b_panel = b_.panel_stride;
    Index stretch = 0;
    for (Index pair = 0; pair < pairs_; ++pair) {
      const float* a = a_.row(row) + (pair * a_stride_);
      const float* b = b_.data + (panel * b_panel) + (pair * b_stride_);
      for (Index left = a_.columns; left > 0; left -= stretch_steps, ++stretch) {
        if (stretch < 2 * tile_panels) fetch_sums(next_row, next_panel, stretch);
        upcoming_.fetch();
#pragma GCC unroll 2
        for (Index k = std::min(left, stretch_steps); k > 0; --k, a += a_step, b += b_step) {
          std::array<Vec, Width> across;
          unrolled<Width>([&](auto j) { across[j] = load(b + (j * b_panel)); });
          unrolled<Rows>([&](auto i) {
            const Vec factor = splat(a[i * a_row]);
            unrolled<Width>([&](auto j) { add_product<Paired>(sums[i][j], factor, across[j]); });
          });
        }
      }
    }
    for (; stretch < (fetches_addend_ ? 2 : 1) * tile_panels; ++stretch)
      fetch_sums(next_row, next_panel, stretch);

    const auto for_each_sum = [&](const Sums in, const auto& body) {
      const auto as = [&]<class Number>(std::type_identity<Number>, Index last_width) {
        unrolled<Rows>([&](auto i) {
          unrolled<Width>([&](auto j) {
            body(sums[i][j],
                 reinterpret_cast<Number*>(in.at(row, panel) + (i * in.row_stride) + (j * in.panel_stride)),
                 j + 1 < Width ? lanes : last_width);
          });
        });
      };
      const bool is_cut = is_last && last_width_ < lanes;
      const bool is_narrow = Paired && in.is_narrow;
      const auto whole_or_cut = [&](auto type) { is_cut ? as(type, last_width_) : as(type, lanes); };
      is_narrow ? whole_or_cut(std::type_identity<Bfloat16>()) : whole_or_cut(std::type_identity<float>());
    };
    if (addend_.first != nullptr)
      for_each_sum(addend_, [](Vec& sum, auto* at, Index n) { sum += load(at, n); });
    for_each_sum(c_, [](const Vec& sum, auto* at, Index n) { store(at, sum, n); });
  }

  /// One panel of a tile of c, or after those one of the addend.
  HWY_INLINE void fetch_sums(Index row, Index first, Index index) const {
    const Sums& of = index < tile_panels ? c_ : addend_;
    const Index panel = first + (index % tile_panels);
    if (panel >= panels_ || (index >= tile_panels && !fetches_addend_)) return;
    unrolled<tile_rows>([&](auto i) { prefetch(Numbers(of.at(row + i, panel), false), (line / 2) - 1); });
  }

  Matrix a_;
  Panels b_;
  Sums c_;
  Sums addend_;
  Index panels_;
  Index last_width_;
  Index pairs_;
  Index a_stride_;
  Index b_stride_;
  bool fetches_addend_;
  Upcoming upcoming_;
};

}  // namespace

void compute_in_wide_tiles(const Product& product) {
  if constexpr (wide_vectors) WideTiles<false>(product).run();
}

void compute_pairs(const PairedProduct& product) {
  if constexpr (wide_vectors) WideTiles<true>(product).run();
}

}  // namespace cpu_kernels
